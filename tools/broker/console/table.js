// Tables, and lists that the broker searches, sorts and cuts into pages, however long they are.
import {get, refOf} from './api.js';
import {h} from './dom.js';
import {count, figure} from './format.js';
import {link, toned, traits} from './parts.js';
import {refresh} from './place.js';

/**
 * @typedef {import('./api.js').Row} Row
 * @typedef {import('./dom.js').Child} Child
 *
 * @typedef {object} Column
 * @property {string} title
 * @property {'number' | 'text' | 'wide'} kind
 * @property {(row: Row) => Child | Child[]} cell
 * @property {string} [sortKey]
 */

const PAGE_ROWS = 50;

/**
 * @param {string} title
 * @param {string} key
 * @returns {Column}
 */
export const numberColumn = (title, key) => ({
    title,
    kind: 'number',
    sortKey: key,
    cell: row => toned(key, row[key]),
});

/**
 * @param {string} title
 * @param {string} key
 * @returns {Column}
 */
export const textColumn = (title, key) => ({
    title,
    kind: 'text',
    cell: row => figure(key, row[key]),
});

/** @param {string} section @returns {Column} */
export const nameColumn = section => ({
    title: 'Name',
    kind: 'wide',
    sortKey: 'name',
    cell: row => [link(section, row), ...traits(row)],
});

/**
 * @param {Column[]} columns
 * @param {Row[]} rows
 * @param {object} options
 * @param {string} options.empty What to say if there are no rows.
 * @param {(row: Row) => string} options.keyOf A row's buttons must never pass to another row.
 * @param {(column: Column) => Child} [options.header]
 * @param {(row: Row) => Child} [options.detail] Goes below its row.
 */
export function table(columns, rows, {empty, keyOf, header = plainHeader, detail = () => null}) {
    if (rows.length === 0) return h('p.empty', {}, empty);
    return h(
        'div.scroller',
        {},
        h(
            'table',
            {},
            h('thead', {}, h('tr', {}, columns.map(header))),
            h(
                'tbody',
                {},
                rows.flatMap(row => {
                    const below = detail(row);
                    return [
                        h(
                            'tr',
                            {key: keyOf(row)},
                            columns.map(({kind, cell}) => h(`td.${kind}`, {}, cell(row))),
                        ),
                        below && h('tr.detail', {}, h('td', {colspan: columns.length}, below)),
                    ];
                }),
            ),
        ),
    );
}

/** @param {Column} column */
function plainHeader({title, kind}) {
    return h(`th.${kind}`, {}, title);
}

/**
 * @param {{offset: number, limit: number}} page
 * @param {number} shown
 * @param {number} total
 * @param {() => void} onturn
 */
export function pager(page, shown, total, onturn = refresh) {
    /** @param {string} text @param {number} offset */
    const turn = (text, offset) =>
        h(
            'button',
            {
                disabled: offset <= -page.limit || offset >= total,
                onclick: () => {
                    page.offset = Math.max(0, offset);
                    onturn();
                },
            },
            text,
        );
    return h(
        'div.actions',
        {},
        h(
            'span.muted',
            {},
            shown > 0 &&
                `${count(page.offset + 1)}–${count(page.offset + shown)} of ${count(total)}`,
        ),
        (total > page.limit || page.offset > 0) && [
            turn('Previous', page.offset - page.limit),
            turn('Next', page.offset + page.limit),
        ],
    );
}

export class Listing {
    /** @param {string} section "queues", "exchanges" or "streams". */
    constructor(section) {
        this.section = section;
        this.query = {search: '', sort: 'name', offset: 0, limit: PAGE_ROWS};
    }

    /** @returns {Promise<{rows: Row[], total: number}>} */
    async load() {
        const reply = await get(`/${this.section}`, this.query);
        if (reply[this.section].length > 0 || this.query.offset === 0)
            return {rows: reply[this.section], total: reply.total};
        this.query.offset = 0;
        return this.load();
    }

    /** @param {{search?: string, sort?: string}} change */
    ask(change) {
        Object.assign(this.query, change, {offset: 0});
        refresh();
    }

    /** @param {Column} column */
    header(column) {
        const {title, kind, sortKey} = column;
        if (!sortKey) return plainHeader(column);
        const {sort} = this.query;
        const [first, second] =
            kind === 'number' ? [`-${sortKey}`, sortKey] : [sortKey, `-${sortKey}`];
        const order = sort === sortKey ? 'ascending' : sort === `-${sortKey}` && 'descending';
        return h(
            `th.${kind}`,
            {'aria-sort': order},
            h('button', {onclick: () => this.ask({sort: sort === first ? second : first})}, title),
        );
    }

    /** @param {Column[]} columns @param {{rows: Row[], total: number}} loaded */
    view(columns, {rows, total}) {
        return h(
            'section.card',
            {},
            h(
                'div.bar',
                {},
                h('input', {
                    type: 'search',
                    placeholder: 'Filter by name ( / )',
                    'aria-label': 'Filter by name',
                    oninput: event => this.ask({search: event.target.value}),
                }),
                pager(this.query, rows.length, total),
            ),
            table(columns, rows, {
                empty: this.query.search ? 'No name matches.' : `There are no ${this.section} yet.`,
                keyOf: refOf,
                header: column => this.header(column),
            }),
        );
    }
}
