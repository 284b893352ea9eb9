// The list of exchanges, and one exchange with its bindings.
import {askToCreate, askToDelete, askToPublish, lines, quoted} from './actions.js';
import {call, get, pathOf} from './api.js';
import {ask} from './dialog.js';
import {h} from './dom.js';
import {plural, visible} from './format.js';
import {headerText} from './message.js';
import {button, card, heading, link, objectHeading, tag, tiles} from './parts.js';
import {Listing, nameColumn, numberColumn, table, textColumn} from './table.js';

/**
 * @typedef {import('./api.js').Row} Row
 * @typedef {import('./table.js').Column} Column
 */

function askForExchange() {
    askToCreate('exchange', [
        {name: 'type', label: 'Type', choices: ['topic', 'direct', 'fanout', 'headers']},
        {name: 'alternate', label: 'Alternate', hint: 'an exchange for what matches no binding'},
    ]);
}

/** @returns {import('./place.js').Page} */
export function exchangesPage() {
    const listing = new Listing('exchanges');
    /** @type {Column[]} */
    const columns = [
        nameColumn('exchanges'),
        textColumn('Type', 'type'),
        numberColumn('Bindings', 'binding_count'),
        numberColumn('Published', 'total_published'),
        numberColumn('Unroutable', 'total_unroutable'),
    ];
    return async () => [
        heading('Exchanges', button('New exchange', askForExchange, 'primary')),
        listing.view(columns, await listing.load()),
    ];
}

/** @param {string} line NAME=TEXT, or a NAME that need only be present. */
function parseHeader(line) {
    const [name, ...value] = line.split('=');
    return value.length > 0
        ? {name, type: 'string', value: value.join('=')}
        : {name, type: 'void', value: null};
}

/** @param {Row} exchange @param {string} path */
function askToBind(exchange, path) {
    /** @type {Record<string, import('./dialog.js').Field[]>} */
    const fieldsByType = {
        topic: [{name: 'key', label: 'Pattern', hint: 'such as orders.* or #.error'}],
        direct: [{name: 'key', label: 'Routing key'}],
        headers: [
            {name: 'match', label: 'Match', choices: ['all', 'any']},
            {name: 'headers', label: 'Headers', type: 'textarea', hint: 'format=pdf\nurgent'},
        ],
    };
    ask({
        title: `Bind to ${quoted(exchange)}`,
        verb: 'Bind',
        fields: [
            {name: 'destination', label: 'Destination', required: true},
            {name: 'kind', label: 'Which is', choices: ['a queue or stream', 'an exchange']},
            ...(fieldsByType[exchange.type] || []),
        ],
        async act({kind, headers, ...binding}) {
            await call(
                'POST',
                `${path}/bind`,
                {},
                {
                    ...binding,
                    to_exchange: kind === 'an exchange',
                    headers: headers === undefined ? undefined : lines(headers).map(parseHeader),
                },
            );
            return `Bound ${quoted(binding, 'destination')}.`;
        },
    });
}

/** @param {Row} binding @param {string} path */
function askToUnbind(binding, path) {
    ask({
        title: `Unbind ${quoted(binding, 'destination')}?`,
        text: `It will no longer get what matches “${rule(binding)}”.`,
        verb: 'Unbind',
        isDestructive: true,
        async act() {
            await call('POST', `${path}/unbind`, {}, binding);
            return `Unbound ${quoted(binding, 'destination')}.`;
        },
    });
}

/** @param {Row} binding */
function rule({key, match, headers = []}) {
    const tests = headers.map(
        (/** @type {Row} */ header) => `${visible(header.name)}=${headerText(header)}`,
    );
    return [visible(key), tests.length > 0 && `${match} of ${tests.join(', ')}`]
        .filter(Boolean)
        .join(' ');
}

/** @param {string} ref @returns {import('./place.js').Page} */
export function exchangePage(ref) {
    const path = pathOf('exchanges', ref);
    /** @type {Column[]} */
    const columns = [
        {
            title: 'Destination',
            kind: 'wide',
            cell: binding => [
                binding.to_exchange && tag('exchange'),
                link(binding.to_exchange ? 'exchanges' : 'queues', binding, 'destination'),
            ],
        },
        {title: 'Matches', kind: 'wide', cell: binding => h('code', {}, rule(binding))},
        {
            title: '',
            kind: 'number',
            cell: binding => button('Unbind', () => askToUnbind(binding, path), 'danger'),
        },
    ];
    return async () => {
        const exchange = await get(path);
        const bindings = plural(exchange.binding_count, 'binding');
        return [
            objectHeading(
                'exchanges',
                exchange,
                button(
                    'Publish',
                    () =>
                        askToPublish(
                            exchange,
                            `${path}/publish`,
                            [{name: 'routing_key', label: 'Routing key'}],
                            reply => `Published to ${plural(reply.queues, 'queue')}.`,
                        ),
                    'primary',
                ),
                button('Bind', () => askToBind(exchange, path)),
                button(
                    'Delete exchange',
                    () => askToDelete('exchange', exchange, bindings),
                    'danger',
                ),
            ),
            tiles(exchange, {
                type: 'Type',
                binding_count: 'Bindings',
                total_published: 'Published',
                total_unroutable: 'Unroutable',
                alternate: 'Alternate',
            }),
            card(
                exchange.more ? `The first of ${bindings}` : 'Bindings',
                table(columns, exchange.bindings, {
                    empty: 'Nothing is bound to this exchange.',
                    keyOf: binding => JSON.stringify(binding),
                }),
            ),
        ];
    };
}
