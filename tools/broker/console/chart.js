// Keeps the last minutes of some figures, and draws them as lines.
import {h} from './dom.js';
import {brief, clock} from './format.js';

/**
 * @typedef {{atMs: number, values: Record<string, number>}} Sample
 * @typedef {{key: string, label: string, tone: string}} Series
 */

const KEPT_MS = 300000;
const LONGEST_GAP_MS = 15000;
const WIDTH = 1000;
const HEIGHT = 100;

export class Samples {
    constructor() {
        /** @type {Sample[]} */
        this.levels = [];
        /**
         * How fast each figure grew, a second.
         * @type {Sample[]}
         */
        this.rates = [];
    }

    /** @param {Record<string, number>} values */
    add(values) {
        const atMs = Date.now();
        const last = this.levels[this.levels.length - 1];
        // A rate over the instant between an action and a refresh would be a spike.
        if (last && atMs - last.atMs < 500) return;
        if (last) {
            // A total falls when its queue is deleted or its store restarts.
            const rates = Object.entries(values).map(([key, value]) => [
                key,
                (Math.max(0, value - last.values[key]) * 1000) / (atMs - last.atMs),
            ]);
            this.rates.push({atMs, values: Object.fromEntries(rates)});
        }
        this.levels.push({atMs, values});
        this.levels = this.levels.filter(sample => sample.atMs >= atMs - KEPT_MS);
        this.rates = this.rates.filter(sample => sample.atMs >= atMs - KEPT_MS);
    }
}

/**
 * The least round number that is even and no less than the value.
 * @param {number} value
 */
function roundUp(value) {
    const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
    const steps = power === 1 ? [2, 4, 6, 8, 10] : [1, 2, 3, 4, 6, 8, 10];
    return power * (steps.find(step => step * power >= value) || 10);
}

/**
 * Splits the samples where some are missing.
 * @param {Sample[]} samples
 */
function unbrokenRuns(samples) {
    /** @type {Sample[][]} */
    const runs = [];
    samples.forEach((sample, index) => {
        if (index === 0 || sample.atMs - samples[index - 1].atMs > LONGEST_GAP_MS) runs.push([]);
        runs[runs.length - 1].push(sample);
    });
    return runs;
}

/**
 * @param {string} title
 * @param {Sample[]} samples
 * @param {Series[]} series
 */
export function chart(title, samples, series) {
    const latest = samples[samples.length - 1];
    const endMs = latest ? latest.atMs : Date.now();
    const spanMs = Math.max(20000, latest ? endMs - samples[0].atMs : 0);
    const top = roundUp(
        Math.max(...samples.flatMap(({values}) => series.map(({key}) => values[key]))),
    );
    /** @param {Sample} sample */
    const x = sample => (WIDTH * (1 - (endMs - sample.atMs) / spanMs)).toFixed(1);

    const lines = [...series].reverse().flatMap(({key, tone}) =>
        unbrokenRuns(samples).flatMap(run => {
            const points = run
                .map(
                    sample =>
                        `${x(sample)},${(HEIGHT * (1 - sample.values[key] / top)).toFixed(1)}`,
                )
                .join(' ');
            return [
                h(`path.area.${tone}`, {d: `M${x(run[0])},${HEIGHT} ${points} V${HEIGHT}z`}),
                h(`path.line.${tone}`, {d: `M${points}`}),
            ];
        }),
    );
    return h(
        'figure.card.chart',
        {},
        h(
            'figcaption',
            {},
            h('h2', {}, title),
            series.map(({key, label, tone}) =>
                h(
                    `span.legend.${tone}`,
                    {},
                    h('span', {}, label),
                    h('b', {}, latest ? brief(latest.values[key]) : '–'),
                ),
            ),
        ),
        h(
            'div.scale',
            {},
            [top, top / 2, 0].map(value => h('span', {}, brief(value))),
        ),
        h(
            'svg',
            {viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: 'none', 'aria-hidden': 'true'},
            [0, HEIGHT / 2, HEIGHT].map(y => h('line', {x1: 0, x2: WIDTH, y1: y, y2: y})),
            lines,
        ),
        h(
            'div.times',
            {},
            [1, 0.5, 0].map(part => h('span', {}, clock(endMs - part * spanMs))),
        ),
    );
}
