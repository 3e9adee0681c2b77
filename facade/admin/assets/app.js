// Follows the address, polls the API and hands what it says to a view.

import { h, patch, steady } from './dom.js';
import { ask } from './operate.js';
import * as overview from './overview.js';
import * as pool from './pool.js';
import { link } from './parts.js';

const element = id => document.getElementById(id);

let shown; // the view on the page, with its data and route
let pointer; // over a chart, as a share of its width
let paused = false;
let timer, request;

const currentRoute = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function draw() {
  if (!shown) return;
  const { view, data, route } = shown;
  patch(element('view'), view.render(data, route, pointer).filter(Boolean));
  steady(document.querySelectorAll('.steady'));
  document.title = view.title(data);
}

function report(problem) {
  Object.assign(element('problem'), { hidden: !problem, textContent: problem ?? '' });
  const status = paused ? 'Paused' : problem ? 'Stale' : 'Live';
  Object.assign(element('live'), { textContent: status, className: { Paused: 'grey', Stale: 'red', Live: 'green' }[status] });
  element('view').classList.toggle('stale', Boolean(problem));
}

async function refresh() {
  clearTimeout(timer);
  request?.abort();
  const { signal } = request = new AbortController();
  const route = currentRoute();
  const view = route.pool ? pool : overview;
  const moved = shown?.route.pool !== route.pool;
  const began = performance.now();
  element('crumb').textContent = route.pool ?? '';
  try {
    const data = await view.load(route, signal);
    if (signal.aborted) return;
    shown = { view, data, route };
    draw();
    report();
    if (moved) scrollTo(0, 0);
    const search = element('search');
    if (search && search !== document.activeElement) search.value = route.q ?? '';
  } catch (error) {
    if (signal.aborted) return;
    if (moved) { // what is on the page is about something else
      shown = undefined;
      patch(element('view'), [h('p.empty', h('a', { href: '#' }, 'See all pools'))]);
    }
    report(error.status ? error.message : `The program does not answer: ${error.message}`);
  }
  // A program that is slow to answer is asked less often.
  if (!paused && !document.hidden) timer = setTimeout(refresh, Math.min(Math.max(1e3, 5 * (performance.now() - began)), 5e3));
}

addEventListener('hashchange', refresh);
addEventListener('resize', draw);
document.addEventListener('visibilitychange', () => document.hidden || paused || refresh());

document.addEventListener('click', event => {
  const { action, id } = event.target.closest('[data-action]')?.dataset ?? {};
  if (action === 'pause') {
    paused = !paused;
    clearTimeout(timer);
    request.abort();
    if (paused) report();
    else refresh();
  } else if (action) {
    ask(action, shown.data, id, refresh);
  }
});

document.addEventListener('input', ({ target }) => {
  if (target.id !== 'search') return;
  history.replaceState(null, '', link({ ...currentRoute(), q: target.value, offset: 0 }));
  clearTimeout(timer);
  request.abort();
  timer = setTimeout(refresh, 100);
});

document.addEventListener('keydown', event => {
  if (event.key === '/' && element('search') && event.target !== element('search')) {
    event.preventDefault();
    element('search').focus();
  }
});

document.addEventListener('pointermove', event => {
  const box = event.target.closest?.('.plot')?.getBoundingClientRect();
  const share = box && Math.round(100 * (event.clientX - box.left) / box.width) / 100;
  if (share !== pointer) {
    pointer = share;
    draw();
  }
});

refresh();
