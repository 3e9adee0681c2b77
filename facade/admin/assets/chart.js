// Line charts of samples. They stretch to any width, so their text is HTML around the SVG.

import { h } from './dom.js';
import { duration } from './format.js';

// ceiling rounds up to a number whose half is round too.
function ceiling(n) {
  const unit = 10 ** Math.floor(Math.log10(n));
  return [1, 2, 4, 6, 8, 10].map(k => k * unit).find(top => top >= n);
}

function plot(samples, lines, span, top) {
  const end = samples.at(-1)?.at;
  return lines.map(({ key, tone, area }) => {
    const points = samples.filter(s => s[key] !== undefined && end - s.at <= span)
      .map(s => [100 - 100 * (end - s.at) / span, 100 - 100 * s[key] / top].map(n => n.toFixed(2)));
    const d = points.length ? `M${points.join('L')}h0` : '';
    return [
      area && h('path.area', { class: tone, d: d && `${d}V100H${points[0][0]}Z` }),
      h('path.line', { class: tone, d }),
    ];
  });
}

const highest = (samples, lines) => Math.max(...lines.flatMap(({ key }) => samples.map(s => s[key] ?? 0)), 0);
const canvas = { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true' };

// chart draws lines, with the values at pointer (a share of the width) or else the latest.
export function chart({ title, lines, format, least }, samples, pointer) {
  const end = samples.at(-1).at;
  const span = 5e3 * Math.max(Math.ceil((end - samples[0].at) / 5e3), 3);
  const top = ceiling(Math.max(highest(samples, lines), least));
  const distance = s => Math.abs(end - s.at - (1 - (pointer ?? 1)) * span);
  const read = samples.reduce((a, b) => distance(b) < distance(a) ? b : a);
  const x = 100 - 100 * (end - read.at) / span;
  return h('section.card.chart',
    h('h2', title),
    h('ul.legend', lines.map(({ key, label, tone }) => h('li', { class: tone }, label, h('b', read[key] === undefined ? '–' : format(read[key]))))),
    h('div.y', [top, top / 2, 0].map(n => h('span', format(n)))),
    h('svg.plot', canvas,
      [0, 50, 100].map(y => h('line.rule', { x1: 0, x2: 100, y1: y, y2: y })),
      plot(samples, lines, span, top),
      pointer !== undefined && h('line.cursor', { x1: x, x2: x, y1: 0, y2: 100 })),
    h('div.x', h('span', `${duration(span * 1e6)} ago`), h('span', 'now')));
}

export function sparkline(samples, key) {
  const lines = [{ key, tone: 'blue', area: true }];
  const recent = samples.slice(-20);
  const top = 1.1 * highest(recent, lines);
  return h('svg.spark', canvas, top > 0 && plot(recent, lines, 20e3, top));
}
