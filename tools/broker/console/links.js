// The links to other brokers: a row for each target.
import {get, refOf} from './api.js';
import {h} from './dom.js';
import {relative, visible} from './format.js';
import {card, heading, link, tag} from './parts.js';
import {numberColumn, table, textColumn} from './table.js';

/** @type {Record<string, string>} */
const TONES = {up: 'teal', connecting: 'blue', blocked: 'amber', down: 'red'};

/** @type {import('./table.js').Column[]} */
const COLUMNS = [
    textColumn('Link', 'name'),
    {title: 'State', kind: 'text', cell: ({state}) => tag(state, TONES[state])},
    {
        title: 'Route',
        kind: 'text',
        cell: row => [
            link('queues', row, 'queue'),
            row.direction === 'pull' ? ' ← ' : ' → ',
            visible(row.target),
            ' ',
            h('span.muted', {}, visible(row.address)),
        ],
    },
    numberColumn('In flight', 'pending'),
    numberColumn('Forwarded', 'total_forwarded'),
    numberColumn('Refused', 'total_refused'),
    {
        title: 'Last error',
        kind: 'wide',
        cell: ({last_error: error, last_error_at: at}) =>
            error &&
            h(
                'span',
                {title: visible(error)},
                h('span.muted', {}, `${relative(at)}: `),
                visible(error),
            ),
    },
];

/** @returns {import('./place.js').Page} */
export function linksPage() {
    return async () => [
        heading('Links'),
        card(
            'Targets',
            table(COLUMNS, (await get('/links')).links, {
                empty: 'The broker’s configuration file has no links.',
                keyOf: row => `${refOf(row)} ${refOf(row, 'target')}`,
            }),
        ),
    ];
}
