// Who uses the broker over the network, and which local processes hold messages.
import {get, refOf} from './api.js';
import {h} from './dom.js';
import {card, heading, link, tag} from './parts.js';
import {HOLDER_COLUMNS} from './queue.js';
import {numberColumn, table, textColumn} from './table.js';

/** @type {import('./table.js').Column[]} */
const CONNECTION_COLUMNS = [
    textColumn('Address', 'peer'),
    {
        title: 'Protocol',
        kind: 'text',
        cell: ({protocol, tls}) => [tag(protocol, 'blue'), tls && tag('tls', 'teal')],
    },
    textColumn('User', 'user'),
    numberColumn('Received', 'received_bytes'),
    numberColumn('Sent', 'sent_bytes'),
];

/** @returns {import('./place.js').Page} */
export function clientsPage() {
    return async () => {
        const {connections, holders, more} = await get('/clients');
        return [
            heading('Clients', more && h('span.muted', {}, 'There are more than these.')),
            card(
                'Connections',
                table(CONNECTION_COLUMNS, connections, {
                    empty: 'Nobody is connected.',
                    keyOf: connection => connection.id,
                }),
            ),
            card(
                'Local processes',
                table(
                    [
                        {
                            title: 'Queue',
                            kind: 'wide',
                            cell: holder => link('queues', holder, 'queue'),
                        },
                        ...HOLDER_COLUMNS,
                    ],
                    holders,
                    {
                        empty: 'No local process has a queue open.',
                        keyOf: row => `${refOf(row, 'queue')} ${row.holder}`,
                    },
                ),
            ),
        ];
    };
}
