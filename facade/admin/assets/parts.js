// The pieces that both views are made of.

import { h } from './dom.js';
import { ago, count, duration, frame, plural } from './format.js';
import { latestOf } from './history.js';

export const link = params => '#' + new URLSearchParams(Object.entries(params).filter(([, value]) => value));
export const poolLink = alias => h('a.alias', { href: link({ pool: alias }) }, alias);
export const empty = (...text) => h('p.empty', text);
export const sql = text => h('code.sql', { title: text, tabindex: -1 }, text);

export const card = (title, aside, ...body) =>
  h('section.card', { 'data-key': title }, h('header', h('h2', title), aside), body);

export const stat = (label, value, note, alarming) =>
  h('div.stat', { class: alarming && 'alarming' }, h('dt', label), h('dd', h('b', value), note && h('span', note)));

// condition returns a pool's state in one word, and its colour.
export function condition(pool) {
  if (pool.suspended) return ['suspended', 'amber'];
  if (pool.state === 'down' || pool.state === 'overloaded') return [pool.state, 'red'];
  if (pool.counts.leaking) return ['leaking', 'amber'];
  if (pool.recovered) return ['recovering', 'amber'];
  return pool.state === 'busy' || latestOf(pool.alias).served ? ['busy', 'green'] : [pool.started ? 'quiet' : 'not started', 'grey'];
}

export const badge = ([text, tone]) => h('span.badge', { class: tone }, text);

// squeezed is true of a pool that is short of connections because other pools hold its budget.
export const squeezed = ({ state, counts, maxActive, budgetUsage }) =>
  state === 'overloaded' && counts.active < maxActive && budgetUsage?.used >= budgetUsage?.limit;

// diagnosis says in a sentence how a pool is doing.
export function diagnosis(pool) {
  const { counts, maxActive, state, suspended, leakThreshold } = pool;
  const facts = [
    suspended ? 'Lends nothing until resumed' : state === 'down' ? 'Cannot connect' : `${counts.active} of ${plural(maxActive, 'connection')} in use`,
    counts.waiters ? `${plural(counts.waiters, 'borrower')} waiting` : state === 'overloaded' && 'borrowers were just turned away',
    squeezed(pool) && `budget ${pool.budget} is full`,
    counts.leaking && `${counts.leaking} held for over ${duration(leakThreshold)}`,
  ];
  return facts.filter(Boolean).join(', ') + '.';
}

export function bar(...segments) {
  return h('div.bar', segments.map(([share, tone]) => h('i', { class: tone, width: Math.min(share || 0, 1) })));
}

export function usage(pool) {
  const { active, idle, tending } = pool.counts;
  return h('div.usage', { title: `${active} borrowed, ${idle} idle, limit ${pool.maxActive}` },
    bar([active / pool.maxActive, pool.state === 'overloaded' ? 'red' : 'blue'], [(idle + tending) / pool.maxActive, 'pale']),
    h('span', h('b', active), ` / ${pool.maxActive}`));
}

// table lays out rows under columns of { label, class, sort, cell }. A column with sort links to sorting(sort).
export function table(name, columns, rows, keyOf, sorting) {
  return h('table', { class: name },
    h('thead', h('tr', columns.map(c => {
      const { href, direction } = c.sort ? sorting(c.sort) : {};
      return h('th', { class: c.class, scope: 'col', 'aria-sort': direction }, href ? h('a', { href }, c.label) : c.label);
    }))),
    h('tbody', rows.map(row => h('tr', { 'data-key': `row ${keyOf(row)}` },
      columns.map(c => h('td', { class: c.class, 'data-label': c.label }, c.cell(row)))))));
}

export const figure = (n, alarming) => h('span', { class: n ? alarming && 'alarming' : 'faint' }, count(n));

// caller picks the first frame that is not in a dependency, such as an ORM.
export const caller = holder => holder.stack?.find(f => !/@v\d|\/vendor\//.test(f)) ?? holder.site;

export function site(text) {
  if (!text) return h('span.site.faint', 'call site not recorded');
  const { name, place } = frame(text);
  return h('span.site', { title: text }, h('b', name), ' ', h('span', place));
}

// holders groups a pool's borrowers by call site and statement, longest held first.
export function holders(pool, limit) {
  const groups = new Map();
  const all = (pool.connections ?? []).flatMap(c => c.holder ?? []).sort((a, b) => b.held - a.held);
  for (const holder of all) {
    const key = `${caller(holder)}\n${holder.sql}`;
    groups.set(key, groups.get(key) ?? { key, holder, n: 0 });
    groups.get(key).n++;
  }
  if (!all.length) return empty('Nothing is borrowed.');
  const shown = [...groups.values()].slice(0, limit);
  const rest = shown.reduce((left, { n }) => left - n, all.length);
  return h('ul.list.holders', shown.map(({ key, holder, n }) => {
    const leak = isLeak(pool, holder);
    return h('li', { 'data-key': key },
      h('span.tally', { class: leak ? 'red' : 'blue', title: plural(n, 'connection') }, n),
      h('div', h('details', h('summary', site(caller(holder))), h('pre', holder.stack?.join('\n') ?? '')), holder.sql && sql(holder.sql)),
      h('span.measure', h('b', { class: leak && 'alarming' }, duration(holder.held)), leak ? 'possible leak' : 'held'));
  }), rest > 0 && h('li.faint', `and ${plural(rest, 'other connection')}`));
}

export const isLeak = (pool, holder) => pool.leakThreshold > 0 && holder.held >= pool.leakThreshold;
export const statement = s => s.sql ? sql(s.sql) : h('span.faint', 'all others, beyond maxSQLStatistics');
export const noStatements = pool => pool.definition.sqlStatistics ? empty('No statement has run yet.') :
  empty('Set ', h('code', 'sqlStatistics: true'), ' on this pool to see its statements.');

export function budget(b) {
  const shares = b.shares ?? [];
  return h('li.budget', { 'data-key': b.name },
    h('p', h('a.alias', { href: link({ q: b.name }) }, b.name), b.waiters > 0 && h('span.alarming', `${count(b.waiters)} waiting`),
      h('span.end', h('b', count(b.used)), ` / ${count(b.limit)}`)),
    bar([b.used / b.limit, b.waiters ? 'red' : 'blue']),
    h('p.shares', shares.map(s => h('span', poolLink(s.alias), ` ${s.connections}`))));
}

export function events(list, now, named) {
  if (!list.length) return empty('Nothing of note has happened.');
  const tones = { info: 'grey', warning: 'amber', error: 'red' };
  return h('ul.list.events', list.map(e => h('li',
    h('i.dot', { class: tones[e.level], title: e.level }),
    h('div',
      h('p', named && e.alias && [poolLink(e.alias), ' '], e.text, e.took && h('span.faint', ` · ${duration(e.took)}`),
        e.count > 1 && h('span.times', `×${count(e.count)}`)),
      e.site ? site(e.site) : e.sql && sql(e.sql)),
    h('time', { datetime: e.time, title: new Date(e.time).toLocaleString() }, ago(e.time, now)))));
}
