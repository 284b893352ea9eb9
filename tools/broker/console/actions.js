// The dialogs that queues, exchanges and streams have in common.
import {call, pathOf, refOf} from './api.js';
import {ask} from './dialog.js';
import {visible} from './format.js';
import {address} from './place.js';

/**
 * @typedef {import('./api.js').Row} Row
 * @typedef {import('./dialog.js').Field} Field
 */

/** @type {Field} */
export const STORAGE_FIELD = {name: 'storage', label: 'Storage', choices: ['durable', 'memory']};

/** @param {Row} row */
export const quoted = (row, key = 'name') => `“${visible(row[key])}”`;

/** @param {string} text */
export const lines = text => text.split(/\r?\n/).filter(Boolean);

/** @param {string} noun @param {Field[]} fields Each is named for the setting that it gives. */
export function askToCreate(noun, fields) {
    ask({
        title: `New ${noun}`,
        verb: 'Create',
        fields: [{name: 'name', label: 'Name', required: true}, ...fields],
        async act(values) {
            const settings = fields
                .filter(({name}) => values[name])
                .map(({name, type}) =>
                    name === 'storage'
                        ? ['durable', values[name] === 'durable']
                        : [name, type === 'number' ? Number(values[name]) : values[name]],
                );
            await call('PUT', pathOf(`${noun}s`, refOf(values)), {}, Object.fromEntries(settings));
            location.hash = address(`${noun}s`, refOf(values));
            return `The ${noun} ${quoted(values)} is ready.`;
        },
    });
}

/**
 * @param {string} noun
 * @param {Row} row
 * @param {string} contents What goes with it.
 */
export function askToDelete(noun, row, contents) {
    ask({
        title: `Delete the ${noun} ${quoted(row)}?`,
        text: `This also deletes its ${contents}, and cannot be undone.`,
        verb: 'Delete',
        isDestructive: true,
        async act() {
            await call('DELETE', pathOf(`${noun}s`, refOf(row)));
            location.hash = address(`${noun}s`);
            return `Deleted ${quoted(row)}.`;
        },
    });
}

/**
 * @param {Row} row
 * @param {string} path
 * @param {Field[]} first
 * @param {(reply: Row) => string} outcome
 */
export function askToPublish(row, path, first, outcome) {
    ask({
        title: `Publish to ${quoted(row)}`,
        verb: 'Publish',
        fields: [
            ...first,
            {name: 'body', label: 'Body', type: 'textarea'},
            {
                name: 'header',
                label: 'Headers',
                type: 'textarea',
                hint: 'customer=acme\ncopies:integer=2',
            },
            {name: 'priority', label: 'Priority', type: 'number', hint: '0'},
            {name: 'delay', label: 'Delay', hint: 'none, or such as 30s'},
            {name: 'ttl', label: 'Time to live', hint: 'the queue’s, or such as 1h'},
        ],
        act: async ({body, header, ...options}) =>
            outcome(await call('POST', path, {...options, header: lines(header)}, body)),
    });
}
