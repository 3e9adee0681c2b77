// The dialog that confirms an operation.

import { poolPath, post } from './api.js';
import { h } from './dom.js';

const questions = {
  evict: (pool, id) => [id ? `Evict connection ${id} of` : 'Evict every connection of',
    'Idle connections close at once, and borrowed ones when they come back.',
    h('label.check', h('input', { type: 'checkbox', name: 'now', value: 'true' }), 'Cut borrowers short now')],
  suspend: () => ['Suspend', 'New borrowers wait, and fail after maxWait. Those with a connection work on.'],
  resume: () => ['Resume', 'The pool lends and dials again.'],
  reset: () => ['Reset the statistics of', 'Totals, peaks and SQL statistics start again. Exported metrics are not affected.'],
  resize: pool => ['Resize', 'The sizes last until the definition is loaded again. A schedule in force overrides them.',
    h('div.fields', ['maxActive', 'maxIdle', 'minIdle', 'minTotal'].map(name =>
      h('label', name, h('input', { type: 'number', name, min: name === 'maxActive' ? 1 : 0, value: pool[name], required: true }))))],
};

export function ask(name, pool, id, done) {
  const dialog = document.getElementById('dialog');
  const [verb, consequence, fields] = questions[name](pool, id);
  const cancel = h('button.button', { type: 'button' }, 'Cancel');
  const confirm = h('button.button.primary', { type: 'submit' }, verb.split(' ')[0]);
  const problem = h('pre.error', { role: 'alert', hidden: true });
  const form = h('form', h('h2', { id: 'question' }, `${verb} `, h('span.alias', pool.alias), '?'), h('p', consequence), fields, problem, h('div.actions', cancel, confirm));
  cancel.onclick = () => dialog.close();
  form.onsubmit = async event => {
    event.preventDefault();
    // Sizes that are left alone go on following their defaults.
    const changed = [...new FormData(form)].filter(([key, value]) => value !== String(pool[key]));
    confirm.disabled = true;
    try {
      if (changed.length || name !== 'resize') await post(`${poolPath(pool.alias)}/${name}`, { id, ...Object.fromEntries(changed) });
      dialog.close();
      done();
    } catch (error) {
      Object.assign(problem, { hidden: false, textContent: error.message });
      confirm.disabled = false;
    }
  };
  dialog.replaceChildren(form);
  dialog.showModal();
}
