// The pieces that pages are made of.
import {refOf} from './api.js';
import {h} from './dom.js';
import {figure, label, visible} from './format.js';
import {address} from './place.js';

/**
 * @typedef {import('./api.js').Row} Row
 * @typedef {import('./dom.js').Child} Child
 */

/** @type {Record<string, string>} */
export const STATE_TONES = {ready: 'teal', taken: 'blue', delayed: 'amber', buried: 'red'};

export const STATE_SERIES = Object.entries(STATE_TONES).map(([key, tone]) => ({
    key,
    label: key,
    tone,
}));

/** @param {string} text @param {() => unknown} onclick */
export const button = (text, onclick, kind = 'ordinary') =>
    h(`button.${kind}`, {key: text, onclick}, text);

/** @param {string} text */
export const tag = (text, tone = 'muted') => h(`span.tag.${tone}`, {}, text);

/**
 * To the page of what a row names.
 * @param {string} section
 * @param {Row} row
 */
export function link(section, row, key = 'name') {
    return h(
        'a',
        {href: address(section, refOf(row, key)), title: visible(row[key])},
        visible(row[key]),
    );
}

/**
 * A tag for each flag that is set.
 * @param {Row} row
 */
export function traits(row) {
    const flags = ['transient', 'auto_delete', 'owned', 'internal', 'drop_oldest', 'lossless'];
    return [
        row.durable === false && tag('memory'),
        ...flags.map(flag => row[flag] && tag(label(flag))),
    ];
}

/** @param {string} title @param {Child[]} actions */
export function heading(title, ...actions) {
    return h('div.bar', {}, h('h1', {}, title), h('div.actions', {}, actions));
}

/**
 * For the page of one queue, exchange or stream.
 * @param {string} section
 * @param {Row} row
 * @param {Child[]} actions
 */
export function objectHeading(section, row, ...actions) {
    const back = h('a', {href: address(section)}, section[0].toUpperCase() + section.slice(1));
    return h(
        'div.bar',
        {},
        h('h1', {}, back, visible(row.name)),
        h('span', {}, traits(row)),
        h('div.actions', {}, actions),
    );
}

/** @param {string} title @param {Child[]} content */
export function card(title, ...content) {
    return h('section.card', {key: title}, h('div.bar', {}, h('h2', {}, title)), content);
}

/**
 * A figure that fades if it is nothing, and else may have a colour.
 * @param {string} key
 * @param {unknown} value
 */
export function toned(key, value, tone = key === 'buried' ? 'red' : 'ordinary') {
    return h(`span.${value ? tone : 'zero'}`, {}, figure(key, value));
}

/**
 * Large figures.
 * @param {Row} row
 * @param {Record<string, string>} labels By key.
 */
export function tiles(row, labels) {
    return h(
        'dl.card.tiles',
        {},
        Object.entries(labels).map(([key, text]) =>
            h('div', {}, h('dt', {}, text), h('dd', {}, toned(key, row[key]))),
        ),
    );
}

/** @param {[string, Child][]} pairs */
export function facts(pairs) {
    return h(
        'dl.facts',
        {},
        pairs.map(([name, value]) => h('div', {}, h('dt', {}, name), h('dd', {}, value))),
    );
}

/**
 * @param {Row} row
 * @param {string[]} keys
 * @returns {[string, Child][]}
 */
export const figures = (row, keys) => keys.map(key => [label(key), toned(key, row[key])]);
