// The samples behind rates and charts. They live in the page, so the server keeps none.

import { sum } from './format.js';

const longest = 5 * 60e3;
const byAlias = new Map();

export const samplesOf = alias => byAlias.get(alias) ?? [];
export const latestOf = alias => samplesOf(alias).at(-1) ?? {};

// sample notes a pool's figures at a time, with the rates since its last sample.
export function sample(alias, time, { counts = {}, maxActive, totals }) {
  const at = Date.parse(time);
  const samples = samplesOf(alias).filter(s => at - s.at <= longest);
  const last = samples.at(-1);
  if (last && at - last.at < 500) return; // too short for a rate
  const next = { at, totals, maxActive, ...counts };
  if (last && totals.served >= last.totals.served) { // or there was a reset
    const gain = read => Math.max(read(totals) - read(last.totals), 0);
    const mean = name => {
      const n = totals[name] && gain(t => sum(t[name].buckets));
      return n ? gain(t => t[name].sum) / n : undefined;
    };
    const seconds = (at - last.at) / 1e3;
    next.served = gain(t => t.served) / seconds;
    next.failed = gain(t => t.refused + t.timeouts) / seconds;
    next.wait = mean('wait');
    next.hold = mean('hold');
  }
  if (last) last.totals = undefined;
  byAlias.set(alias, [...samples, next]);
  for (const [other, list] of byAlias.size > 500 ? byAlias : []) {
    if (at - list.at(-1).at > 10e3) byAlias.delete(other);
  }
}
