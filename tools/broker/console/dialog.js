// Asks for an action's details or its confirmation, and reports its outcome. A dialog is drawn
// once, outside the page, so no refresh disturbs it.
import {byId, h, render} from './dom.js';
import {refresh} from './place.js';

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {'text' | 'number' | 'password' | 'textarea'} [type]
 * @property {string[]} [choices] The first is the default.
 * @property {string} [value]
 * @property {string} [hint] Shown while it is empty.
 * @property {boolean} [required]
 *
 * @typedef {object} Question
 * @property {string} title
 * @property {string} verb
 * @property {string} [text]
 * @property {boolean} [isDestructive]
 * @property {Field[]} [fields]
 * @property {(values: Record<string, string>) => Promise<string>} act Says what it has done.
 */

let noticeTimer = 0;

/** @param {string} text */
function announce(text) {
    byId('notice').textContent = text;
    clearTimeout(noticeTimer);
    noticeTimer = setTimeout(() => {
        byId('notice').textContent = '';
    }, 5000);
}

/** @param {Field} field */
export function fieldView({name, label, type = 'text', choices, value, hint, required}) {
    const common = {name, required, placeholder: hint, spellcheck: 'false'};
    const control = choices
        ? h(
              'select',
              {name},
              choices.map(choice => h('option', {selected: choice === choices[0]}, choice)),
          )
        : type === 'textarea'
          ? h('textarea', {...common, rows: 4}, value)
          : h('input', {...common, type, value, min: type === 'number' && 0});
    return h('label', {}, h('span', {}, label), control);
}

/**
 * A form's listener, which runs the action once at a time, and shows its failure in the form.
 * @param {(values: Record<string, string>) => Promise<void>} act
 */
export function submitter(act) {
    return async (/** @type {Event} */ event) => {
        event.preventDefault();
        const form = /** @type {HTMLFormElement} */ (event.target);
        const problem = /** @type {Element} */ (form.querySelector('.problem'));
        if (form.hasAttribute('aria-busy')) return;
        form.setAttribute('aria-busy', 'true');
        problem.textContent = '';
        try {
            await act(
                /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form))),
            );
        } catch (error) {
            problem.textContent = /** @type {Error} */ (error).message;
            if (!form.isConnected) announce(problem.textContent);
        }
        form.removeAttribute('aria-busy');
    };
}

/** @param {Question} question */
export function ask({title, verb, text, isDestructive, fields = [], act}) {
    const dialog = document.body.appendChild(document.createElement('dialog'));
    const onsubmit = submitter(async values => {
        announce(await act(values));
        dialog.close();
        refresh();
    });
    dialog.setAttribute('aria-label', title);
    dialog.onclose = () => dialog.remove();
    render(dialog, [
        h(
            'form',
            {onsubmit, autocomplete: 'off'},
            h('h2', {}, title),
            text && h('p', {}, text),
            fields.map(fieldView),
            h('p.problem', {role: 'alert'}),
            h(
                'div.actions',
                {},
                // Enter alone must not destroy anything.
                h(
                    'button',
                    {type: 'button', autofocus: isDestructive, onclick: () => dialog.close()},
                    'Cancel',
                ),
                h(
                    isDestructive ? 'button.primary.danger' : 'button.primary',
                    {type: 'submit'},
                    verb,
                ),
            ),
        ),
    ]);
    dialog.showModal();
}
