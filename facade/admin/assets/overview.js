// The view of all pools: what is wrong and why, then the list.

import { get, poolPath } from './api.js';
import { sparkline } from './chart.js';
import { h } from './dom.js';
import { count, duration, mean, plural, quantile, rate, sum } from './format.js';
import { latestOf, sample, samplesOf } from './history.js';
import {
  badge, budget, card, condition, diagnosis, empty, events, figure, holders, link, noStatements, poolLink,
  sql, squeezed, stat, statement, table, usage,
} from './parts.js';

const pageSize = 50;
const everything = ':all'; // no alias has a colon
const lingering = 15e3;
const troubledAt = new Map();

export async function load({ q, sort, reverse, offset }, signal) {
  const data = await get('api/pools', { q, sort, reverse, offset, limit: pageSize }, signal);
  // One of these may be gone by now.
  const details = await Promise.allSettled(watched(data).map(alias => get(poolPath(alias), { sort: 'mean', limit: 3 }, signal)));
  data.details = details.flatMap(d => d.value ?? []).map(pool => ({ ...pool, recovered: !data.attention.includes(pool.alias) }));
  data.pools = data.pools.map(pool => data.details.find(d => d.alias === pool.alias) ?? pool); // so that the two agree
  for (const pool of [...data.details, ...data.pools]) sample(pool.alias, data.time, pool);
  sample(everything, data.time, { totals: { served: data.summary.served, refused: data.summary.failed, timeouts: 0 } });
  return data;
}

// watched adds the pools that were lately in trouble, so that one which starves in bursts stays on the page.
function watched({ attention, time }) {
  const now = Date.parse(time);
  for (const alias of attention) troubledAt.set(alias, now);
  const aliases = [...new Set([...attention, ...troubledAt.keys()])].filter(alias => now - troubledAt.get(alias) < lingering).slice(0, 3);
  for (const alias of troubledAt.keys()) if (!aliases.includes(alias)) troubledAt.delete(alias);
  return aliases;
}

export const title = data => data.summary.troubled ? `(${data.summary.troubled}) proxool` : 'proxool';

export function render(data, route) {
  const { summary } = data;
  const now = latestOf(everything);
  return [
    h('div.heading', { 'data-key': 'overview' },
      h('h1', h('i.dot', { class: data.details.length ? condition(data.details[0])[1] : summary.pools ? 'green' : 'grey' }), verdict(summary, data.details.length)),
      h('dl.inline',
        stat('In use', count(summary.active), `of ${count(summary.open)} open`),
        stat('Waiting', count(summary.waiters), '', summary.waiters),
        stat('Borrows/s', rate(now.served)),
        stat('Failed/s', rate(now.failed), '', now.failed))),
    ...data.details.map(incident),
    pools(data, route),
    h('div.columns', { 'data-key': 'more' },
      card('Recent events', null, events(data.events, data.time, true)),
      data.budgets.length > 0 && card('Budgets', data.budgets.length > 8 && h('span.faint', `the fullest 8 of ${count(data.budgets.length)}`),
        h('ul.list', data.budgets.slice(0, 8).map(budget)))),
  ];
}

function verdict({ pools, troubled }, lately) {
  if (troubled) return `${count(troubled)} of ${plural(pools, 'pool')} ${troubled === 1 ? 'needs' : 'need'} attention`;
  if (lately) return `${plural(lately, 'pool')} had trouble moments ago`;
  return pools > 1 ? `All ${count(pools)} pools are healthy` : pools ? 'The pool is healthy' : 'No pool is registered yet';
}

function incident(pool) {
  const part = (heading, body) => h('div', h('h3', heading), body);
  return h('section.card.incident', { class: condition(pool)[1], 'data-key': `incident ${pool.alias}` },
    h('header', h('h2', poolLink(pool.alias)), badge(condition(pool)), h('p', diagnosis(pool)),
      h('a.end', { href: link({ pool: pool.alias }) }, 'Open pool →')),
    pool.lastDialError && h('pre.error', pool.lastDialError),
    pool.state !== 'down' && h('div.halves.steady',
      squeezed(pool) ? part('Who holds its budget', h('ul.list', budget(pool.budgetUsage))) : part('Who holds its connections', holders(pool, 3)),
      part('Slowest SQL', slowest(pool))));
}

// slowest falls back on the slow log for a pool without SQL statistics.
function slowest(pool) {
  const item = (text, took, note) => h('li', h('div', text), h('span.measure', h('b', duration(took)), note));
  const items = pool.sql.length ?
    pool.sql.map(s => item(statement(s), mean(s.latency), `mean of ${count(sum(s.latency.buckets))}`)) :
    pool.events.filter(e => e.kind === 'slowQuery').slice(0, 3).map(e => item(sql(e.sql), e.took, `latest of ${count(e.count)}`));
  return items.length ? h('ul.list.slowest', items) : noStatements(pool);
}

function pools(data, route) {
  const offset = Number(route.offset ?? 0);
  const sort = route.sort ?? 'trouble';
  const p99 = name => pool => quantile(pool.totals[name], 0.99, data.bounds);
  const columns = [
    { label: 'Pool', class: 'name', sort: 'alias', cell: p => [poolLink(p.alias), h('span.faint', [p.driver, p.budget].filter(Boolean).join(' · '))] },
    { label: 'State', class: 'state', sort: 'trouble', cell: p => badge(condition(p)) },
    { label: 'Usage', class: 'wide', sort: 'usage', cell: usage },
    { label: 'Waiting', class: 'number', sort: 'waiters', cell: p => figure(p.counts.waiters, true) },
    { label: 'Borrows/s', class: 'number optional', cell: p => h('div.trend', sparkline(samplesOf(p.alias), 'served'), h('span', rate(latestOf(p.alias).served))) },
    { label: 'Served', class: 'number spare', sort: 'served', cell: p => figure(p.totals.served) },
    { label: 'Failed', class: 'number', sort: 'failed', cell: p => figure(p.totals.refused + p.totals.timeouts, latestOf(p.alias).failed > 0) },
    { label: 'Wait p99', class: 'number', sort: 'wait', cell: p99('wait') },
    { label: 'Hold p99', class: 'number', sort: 'hold', cell: p99('hold') },
  ];
  const sorting = key => ({
    href: link({ q: route.q, sort: key, reverse: key === sort && !route.reverse }),
    direction: key === sort && ((key === 'alias') === !route.reverse ? 'ascending' : 'descending'),
  });
  const turn = (text, to, possible) => possible ? h('a.button', { href: link({ ...route, offset: to }) }, text) : h('span.button.faint', text);
  return card('Pools',
    [h('ul.legend.key', h('li.blue', 'In use'), h('li.pale', 'Idle')),
      h('input', { id: 'search', type: 'search', value: route.q ?? '', placeholder: 'Search by alias or budget', 'aria-label': 'Search pools', autocomplete: 'off' })],
    data.pools.length ? table('pools', columns, data.pools, p => p.alias, sorting) :
      empty(route.q ? `No pool matches “${route.q}”.` : 'A template’s pools appear when they are first used.'),
    (offset > 0 || data.matched > pageSize) && h('footer',
      h('span.faint', `${count(Math.min(offset + 1, data.matched))}–${count(Math.min(offset + pageSize, data.matched))} of ${count(data.matched)}`),
      turn('Previous', Math.max(offset - pageSize, 0), offset > 0), turn('Next', offset + pageSize, offset + pageSize < data.matched)));
}
