// Where the user is. It is all in the address, #/VHOST/SECTION/NAME, so a page can be bookmarked.

/**
 * A page is made when the user comes to it, and keeps its own state. It is a function that reads
 * from the broker and says what to show, given the reply to GET /overview.
 * @typedef {(overview: import('./api.js').Row) => Promise<import('./dom.js').Child[]>} Page
 */

/** The vhost and the name are refs. Anyone can write a link, so they are made safe for a URL. */
export function place() {
    const [, vhost = '', section = 'overview', ref = ''] = location.hash
        .split('/')
        .map(part => part.replace(/[^\w%.~-]/gu, encodeURIComponent));
    return {vhost, section, ref};
}

/** @param {string} section */
export function address(section, ref = '', vhost = place().vhost) {
    return `#/${vhost}/${section}${ref && `/${ref}`}`;
}

/** Has the page read and drawn again now. */
export function refresh() {
    dispatchEvent(new Event('refresh'));
}
