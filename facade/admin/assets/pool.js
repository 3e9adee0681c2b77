// The view of one pool.

import { get, poolPath } from './api.js';
import { chart } from './chart.js';
import { h } from './dom.js';
import { count, duration, mean, plural, quantile, rate, sum } from './format.js';
import { latestOf, sample, samplesOf } from './history.js';
import {
  badge, bar, budget, caller, card, condition, diagnosis, empty, events, figure, holders, isLeak, link, noStatements, site, stat, statement, table,
} from './parts.js';

const connectionsShown = 200;

const charts = [
  {
    title: 'Connections', format: count, least: 2,
    lines: [
      { key: 'active', label: 'In use', tone: 'blue', area: true }, { key: 'idle', label: 'Idle', tone: 'pale' },
      { key: 'waiters', label: 'Waiting', tone: 'red' }, { key: 'maxActive', label: 'Limit', tone: 'grey' },
    ],
  },
  {
    title: 'Borrows per second', format: rate, least: 2,
    lines: [{ key: 'served', label: 'Served', tone: 'blue', area: true }, { key: 'failed', label: 'Failed', tone: 'red' }],
  },
  {
    title: 'Mean time', format: duration, least: 1e5,
    lines: [{ key: 'hold', label: 'Hold', tone: 'blue', area: true }, { key: 'wait', label: 'Wait', tone: 'amber' }],
  },
];

export async function load(route, signal) {
  const pool = await get(poolPath(route.pool), { sort: route.sort }, signal);
  sample(pool.alias, pool.time, pool);
  return pool;
}

export const title = pool => `${pool.alias} · proxool`;

const action = (name, text, id) => h('button.button', { type: 'button', 'data-action': name, 'data-id': id }, text);

export function render(pool, route, pointer) {
  const { counts, totals, peaks, bounds } = pool;
  const now = latestOf(pool.alias);
  const both = name => [quantile(totals[name], 0.99, bounds), `median ${quantile(totals[name], 0.5, bounds)}`];
  return [
    h('div.heading', { 'data-key': `pool ${pool.alias}` },
      h('div', h('h1', h('span.alias', pool.alias), badge(condition(pool))), h('p', diagnosis(pool))),
      pool.operable ? h('div.actions', action('resize', 'Resize'), pool.suspended ? action('resume', 'Resume') : action('suspend', 'Suspend'),
        action('evict', 'Evict all'), action('reset', 'Reset statistics')) : h('span.faint', 'Read-only')),
    pool.lastDialError && h('pre.error', { 'data-key': 'error' }, pool.lastDialError),
    h('dl.card.stats', { 'data-key': 'stats' },
      stat('In use', `${counts.active} / ${pool.maxActive}`, `${counts.idle} idle · peak ${peaks.active}`),
      stat('Waiting', count(counts.waiters), `peak ${count(peaks.waiters)}`, counts.waiters),
      stat('Served', count(totals.served), `${rate(now.served)} a second`),
      stat('Failed', count(totals.timeouts + totals.refused), `${count(totals.timeouts)} timed out · ${count(totals.refused)} refused`, now.failed),
      stat('Wait p99', ...both('wait')), stat('Hold p99', ...both('hold'))),
    h('div.charts', { 'data-key': 'charts' }, charts.map(c => chart(c, samplesOf(pool.alias), pointer))),
    h('div.columns.steady', { 'data-key': 'who' },
      card('Who holds its connections', null, holders(pool, 20)), card('Recent events', null, events(pool.events, pool.time))),
    statements(pool, route),
    pool.budgetUsage && card('Budget', null, h('ul.list', budget(pool.budgetUsage))),
    h('div.columns', { 'data-key': 'what' }, connections(pool), figures(pool)),
    definition(pool),
  ];
}

function statements(pool, route) {
  const longest = Math.max(...pool.sql.map(s => s.latency.sum));
  const columns = [
    { label: 'Statement', class: 'name', cell: statement },
    { label: 'Total time', class: 'wide', sort: 'total', cell: s => h('div.usage', bar([s.latency.sum / longest, 'blue']), h('span', h('b', duration(s.latency.sum)))) },
    { label: 'Runs', class: 'number', sort: 'count', cell: s => figure(sum(s.latency.buckets)) },
    { label: 'Mean', class: 'number', sort: 'mean', cell: s => duration(mean(s.latency)) },
    { label: 'p99', class: 'number optional', cell: s => quantile(s.latency, 0.99, pool.bounds) },
    { label: 'Max', class: 'number', sort: 'max', cell: s => duration(s.max) },
    { label: 'Rows', class: 'number spare', sort: 'rows', cell: s => figure(s.rows) },
    { label: 'Errors', class: 'number', sort: 'errors', cell: s => figure(s.errors, true) },
  ];
  const sorting = sort => ({ href: link({ ...route, sort }), direction: sort === (route.sort ?? 'total') && 'descending' });
  return card('Top SQL', pool.statements > pool.sql.length && h('span.faint', `${pool.sql.length} of ${plural(pool.statements, 'statement')}`),
    pool.sql.length ? table('statements', columns, pool.sql, s => s.sql, sorting) : noStatements(pool));
}

function connections(pool) {
  const all = pool.connections ?? [];
  const state = c => c.holder ? (isLeak(pool, c.holder) ? ['leaking', 'red'] : ['active', 'blue']) : [c.state, 'grey'];
  const columns = [
    { label: 'Holder', class: 'name', cell: c => [h('span.id', `#${c.id}`), c.holder && site(caller(c.holder))] },
    { label: 'State', class: 'state', cell: c => badge(state(c)) },
    { label: 'For', class: 'number', cell: c => duration(c.holder?.held ?? c.idle) },
    { label: 'Age', class: 'number', cell: c => duration(c.age) },
    { label: 'Uses', class: 'number', cell: c => count(c.uses) },
    pool.operable && { label: '', class: 'number', cell: c => action('evict', 'Evict', c.id) },
  ].filter(Boolean);
  const note = [all.length > connectionsShown && `the oldest ${connectionsShown} of ${count(all.length)}`, pool.counts.dialling && `${pool.counts.dialling} dialling`];
  return card('Connections', h('span.faint', note.filter(Boolean).join(' · ')),
    all.length ? table('connections', columns, all.slice(0, connectionsShown), c => c.id) : empty('No connection is open.'));
}

const pairs = (name, entries) => h('dl.pairs', { class: name }, entries.map(([key, value]) => h('div', h('dt', key), h('dd', value))));

function figures({ totals: t, peaks, bounds, cacheOff, since, time }) {
  const lookups = t.cacheHits + t.cacheMisses;
  return card('Totals', h('span.faint', `over ${duration((Date.parse(time) - Date.parse(since)) * 1e6)}`), pairs('totals', [
    ['Queued at the limit', `${count(t.waits)}, for ${duration(t.waitTime)}`],
    ['Commits', count(t.commits)], ['Rollbacks', count(t.rollbacks)],
    ['Statement cache', cacheOff ? `off: ${cacheOff}` : lookups ? `${Math.floor(100 * t.cacheHits / lookups)}% of ${count(lookups)} hit` : '–'],
    ['Dials', `${count(t.dials)}, ${count(t.dialErrors)} failed`], ['Dial p99', quantile(t.dial, 0.99, bounds)],
    ['Most open', count(peaks.open)], ['Leaks', count(t.leaks)],
    ...Object.entries(t.closes ?? {}).map(([reason, n]) => [`Closed: ${reason}`, count(n)]),
  ]));
}

function definition(pool) {
  const settings = Object.entries(pool.definition).filter(([key, value]) => key !== 'alias' && value !== false && value !== 0);
  return card('Definition', h('span.faint', pool.template ? `from ${pool.template}, secrets masked` : 'secrets masked'),
    pairs('definition', settings.map(([key, value]) => [key, typeof value === 'string' ? value : JSON.stringify(value)])));
}
