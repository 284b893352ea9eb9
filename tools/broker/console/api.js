// Calls the broker's JSON API (docs/http.md), as the user who has logged in.
//
// A name may be any bytes, so it travels as a "ref": those bytes, percent-encoded.
import {place} from './place.js';

/**
 * An object of the API. The broker may add fields, and the console shows some without knowing them.
 * @typedef {Record<string, any>} Row
 * @typedef {Record<string, string | number | string[]>} Options Empty ones are left out.
 */

const TIMEOUT_MS = 10000;

export class ApiError extends Error {
    /** @param {number} status 0 if no reply came. @param {string} message */
    constructor(status, message) {
        super(message);
        this.status = status;
    }
}

/** @param {string} user @param {string} password */
export function logIn(user, password) {
    const utf8 = new TextEncoder().encode(`${user}:${password}`);
    sessionStorage.setItem('login', `Basic ${btoa(String.fromCharCode(...utf8))}`);
}

export const logOut = () => sessionStorage.removeItem('login');
export const hasLogin = () => sessionStorage.getItem('login') !== null;

/**
 * The ref of a name in a reply.
 * @param {Row} row
 */
export function refOf(row, key = 'name') {
    const base64 = row[`${key}_base64`];
    return base64 === undefined
        ? encodeURIComponent(row[key])
        : atob(base64).replace(
              /[^]/g,
              byte => `%${byte.charCodeAt(0).toString(16).padStart(2, '0')}`,
          );
}

/**
 * The "=" keeps a name such as ".." from being taken for a folder.
 * @param {string} kind
 * @param {string} ref
 */
export const pathOf = (kind, ref) => `/${kind}/=${ref}`;

/**
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 * @param {string | Row} [body]
 */
export async function call(method, path, options = {}, body = undefined) {
    const query = Object.entries(options).flatMap(([key, values]) =>
        [values]
            .flat()
            .filter(value => value !== '')
            .map(value => `${key}=${encodeURIComponent(value)}`),
    );
    if (place().vhost) query.push(`vhost=${place().vhost}`);
    const login = sessionStorage.getItem('login');
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(), method === 'GET' ? TIMEOUT_MS : 6 * TIMEOUT_MS);
    let response, text;
    try {
        response = await fetch(`api${path}?${query.join('&')}`, {
            method,
            headers: login ? {Authorization: login} : {},
            body: typeof body === 'object' ? JSON.stringify(body) : body,
            credentials: 'omit', // Or else the browser would answer a 401 with its own prompt.
            cache: 'no-store',
            signal: timeout.signal,
        });
        text = await response.text();
    } catch (error) {
        const doubt = method === 'GET' ? '' : ' The change may or may not have been made.';
        throw new ApiError(0, `The broker does not answer.${doubt}`);
    } finally {
        clearTimeout(timer);
    }
    const isJson = (response.headers.get('Content-Type') || '').includes('json');
    /** @type {Row} */
    const reply = isJson
        ? JSON.parse(text)
        : {message: `${response.status} ${response.statusText}`};
    if (!response.ok) throw new ApiError(response.status, reply.message);
    return reply;
}

/** @param {string} path @param {Options} [options] */
export const get = (path, options) => call('GET', path, options);
