// Turns figures, names and bodies into text that is short and cannot mislead.

const whole = new Intl.NumberFormat('en');
const compact = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3});

/** @param {number} value */
export const count = value => whole.format(value);

/** @param {number} value */
export const brief = value => compact.format(Math.round(value * 10) / 10);

/** @param {number} value @param {string} noun */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

/**
 * @param {number} value
 * @param {[string, number][]} units Each with how many of it make the next.
 */
function scaled(value, units) {
    for (const [unit, step] of units) {
        if (value < step)
            return `${value < 10 ? Number(value.toFixed(1)) : Math.round(value)} ${unit}`;
        value /= step;
    }
    return '';
}

/** @param {number} value */
export const bytes = value =>
    scaled(value, [
        ['B', 1024],
        ['KiB', 1024],
        ['MiB', 1024],
        ['GiB', Infinity],
    ]);

/** @param {number} ns */
export const duration = ns =>
    scaled(ns / 1e6, [
        ['ms', 1000],
        ['s', 60],
        ['min', 60],
        ['h', 24],
        ['d', Infinity],
    ]);

/** @param {number} ms Since 1970. */
export const clock = ms => new Date(ms).toLocaleTimeString('en-GB');

/** @param {string} time In ISO 8601. */
export function relative(time) {
    const ms = Date.now() - Date.parse(time);
    return ms >= 0 ? `${duration(ms * 1e6)} ago` : `in ${duration(-ms * 1e6)}`;
}

/**
 * Spells out control characters, and those that reverse or hide text.
 * @param {string} text
 */
export function visible(text) {
    return text.replace(
        /(?![\n\t])[\p{Cc}\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]/gu,
        found => `\\u${found.charCodeAt(0).toString(16).padStart(4, '0')}`,
    );
}

/** @param {string} binary A character for each byte, as from atob(). */
export function hex(binary) {
    return [...binary].map(byte => byte.charCodeAt(0).toString(16).padStart(2, '0')).join(' ');
}

/**
 * Offsets, bytes and their ASCII.
 * @param {string} binary
 */
export function hexDump(binary) {
    return (binary.match(/[^]{1,16}/g) || [])
        .map((line, index) =>
            [
                (index * 16).toString(16).padStart(6, '0'),
                hex(line).padEnd(47),
                line.replace(/[^ -~]/g, '.'),
            ].join('  '),
        )
        .join('\n');
}

/**
 * The words of a JSON key, without its unit.
 * @param {string} key
 */
export const label = key =>
    key === 'backoff_ns' ? 'first backoff' : key.replace(/^total_|_ns$/g, '').replace(/_/g, ' ');

/**
 * Any value of the API, in the unit that its key names.
 * @param {string} key
 * @param {unknown} value
 */
export function figure(key, value) {
    if (value === null || value === undefined || value === '') return '–';
    if (key === 'oldest_age_ns' && value === 0) return '–';
    if (typeof value === 'boolean') return value ? 'yes' : 'no';
    if (typeof value === 'number')
        return key.endsWith('_ns')
            ? duration(value)
            : key.endsWith('bytes')
              ? bytes(value)
              : count(value);
    return visible(typeof value === 'string' ? value : JSON.stringify(value));
}
