// Draws the frame, chooses the page, and keeps it fresh. One refresh runs at a time.
import {ApiError, get, hasLogin, logIn, logOut, refOf} from './api.js';
import {Samples} from './chart.js';
import {clientsPage} from './clients.js';
import {fieldView, submitter} from './dialog.js';
import {byId, h, render} from './dom.js';
import {exchangePage, exchangesPage} from './exchanges.js';
import {clock, visible} from './format.js';
import {linksPage} from './links.js';
import {overviewPage} from './overview.js';
import {button} from './parts.js';
import {address, place, refresh} from './place.js';
import {charted, queuePage} from './queue.js';
import {queuesPage} from './queues.js';
import {streamPage, streamsPage} from './streams.js';

/**
 * @typedef {import('./api.js').Row} Row
 * @typedef {import('./place.js').Page} Page
 */

const SHORTEST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 10000;

/** The vhost's totals, which are sampled on every page so that the overview has a history. */
let totals = new Samples();

/** @type {Map<string, (ref: string) => Page>} */
const SECTIONS = new Map([
    ['overview', () => overviewPage(totals)],
    ['queues', (/** @type {string} */ ref) => (ref ? queuePage(ref) : queuesPage())],
    ['exchanges', ref => (ref ? exchangePage(ref) : exchangesPage())],
    ['streams', ref => (ref ? streamPage(ref) : streamsPage())],
    ['clients', clientsPage],
    ['links', linksPage],
]);

/** @type {Row | null} */
let session = null;
/** @type {{hash: string, vhost: string, page: Page, shownAtMs: number} | null} */
let visit = null;

const brand = () =>
    h('span.brand', {}, h('img', {src: 'icon.svg', alt: '', width: 20, height: 20}), 'Ringlane');

/** @param {Row} session */
function header({user, vhosts}) {
    const {vhost, section} = place();
    /** @param {{target: HTMLSelectElement}} event */
    const onchange = event => {
        location.hash = address(section, '', event.target.value);
    };
    return [
        brand(),
        h(
            'nav',
            {},
            [...SECTIONS.keys()].map(name =>
                h(
                    'a',
                    {href: address(name), 'aria-current': name === section && 'page'},
                    name[0].toUpperCase() + name.slice(1),
                ),
            ),
        ),
        h(
            'label',
            {},
            'vhost',
            h(
                'select',
                {key: vhost, onchange},
                vhosts.map((/** @type {Row} */ row) =>
                    h(
                        'option',
                        {value: refOf(row), selected: refOf(row) === vhost},
                        visible(row.name),
                    ),
                ),
            ),
        ),
        h('span.muted', {}, visible(user)),
        hasLogin() &&
            button('Log out', () => {
                logOut();
                location.reload();
            }),
    ];
}

function showLogin() {
    logOut();
    session = visit = null;
    totals = new Samples();
    const onsubmit = submitter(async ({user, password}) => {
        logIn(user, password);
        try {
            await get('/session');
        } catch (error) {
            logOut();
            if (!(error instanceof ApiError) || error.status !== 401) throw error;
            throw new Error('The user or the password is wrong.');
        }
        refresh();
    });
    render(byId('header'), []);
    render(byId('page'), [
        h(
            'form.card.login',
            {onsubmit},
            brand(),
            fieldView({name: 'user', label: 'User', required: true}),
            fieldView({name: 'password', label: 'Password', type: 'password'}),
            h('p.problem', {role: 'alert'}),
            h('button.primary', {}, 'Log in'),
        ),
    ]);
    byId('page').querySelectorAll('input')[0].focus();
}

/** Returns what the user must be warned of, if anything. */
async function showPage() {
    session = session || (await get('/session'));
    if (session.vhosts.length === 0) throw new ApiError(403, 'You have no right to any vhost.');
    if (!place().vhost)
        history.replaceState(null, '', address('overview', '', refOf(session.vhosts[0])));

    const {hash} = location;
    const {vhost, section, ref} = place();
    if (!visit || visit.hash !== hash) {
        if (visit && visit.vhost !== vhost) totals = new Samples();
        const make = SECTIONS.get(section) || (() => overviewPage(totals));
        visit = {hash, vhost, page: make(ref), shownAtMs: 0};
    }
    render(byId('header'), header(session));

    const overview = await get('/overview');
    totals.add(charted(overview.totals));
    const views = await visit.page(overview);
    if (location.hash !== hash) return '';
    render(byId('page'), [h('div.page', {}, views)]);
    if (!visit.shownAtMs) {
        const [name] = [...document.querySelectorAll('h1')[0].childNodes].reverse();
        document.title = `${name.nodeValue} · Ringlane`;
        if (document.activeElement === document.body) byId('page').focus();
        scrollTo(0, 0);
    }
    visit.shownAtMs = Date.now();
    const {log_error} = overview.store;
    return log_error ? `The store’s log cannot be written: ${log_error}.` : '';
}

/** Returns false if the user must log in first. */
async function update() {
    const {hash} = location;
    let trouble = '';
    let isStale = false;
    try {
        trouble = await showPage();
    } catch (error) {
        const {status, message} = /** @type {ApiError} */ (error);
        if (status === 401) {
            showLogin();
        } else if (location.hash === hash) {
            trouble = message;
            isStale = true;
            if (visit && visit.shownAtMs && status !== 404)
                trouble += ` This page is as of ${clock(visit.shownAtMs)}; trying again.`;
            else render(byId('page'), []);
        }
    }
    render(byId('trouble'), [trouble]);
    byId('page').classList.toggle('stale', isStale);
    return session !== null || trouble !== '';
}

let timer = 0;
let isRunning = false;
let isWanted = false;

async function run() {
    clearTimeout(timer);
    isWanted = true;
    if (isRunning || document.hidden) return;
    isRunning = true;
    isWanted = false;
    const startMs = performance.now();
    const goesOn = await update();
    isRunning = false;
    // The broker has one thread, so a console that is costly to serve asks less often.
    const pauseMs = Math.min(
        Math.max(SHORTEST_PAUSE_MS, 10 * (performance.now() - startMs)),
        LONGEST_PAUSE_MS,
    );
    if (goesOn) timer = setTimeout(run, isWanted ? 0 : pauseMs);
}

addEventListener('refresh', run);
addEventListener('hashchange', () => {
    document.querySelectorAll('dialog').forEach(dialog => dialog.close());
    // The old page's buttons would act on the new vhost.
    render(byId('page'), []);
    run();
});
document.addEventListener('visibilitychange', () => document.querySelector('.login') || run());
addEventListener('keydown', event => {
    const filter = document.querySelector('main input[type=search]');
    if (
        event.key === '/' &&
        filter instanceof HTMLElement &&
        !document.querySelector('input:focus, dialog')
    ) {
        event.preventDefault();
        filter.focus();
    }
});
run();
