// Numbers, durations and call sites as text. Durations arrive in nanoseconds.

const whole = new Intl.NumberFormat('en');
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const count = n => (n < 100000 ? whole : compact).format(n);
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;
export const rate = n => n === undefined ? '–' : n < 10 ? String(+n.toFixed(1)) : count(Math.round(n));
export const sum = numbers => numbers.reduce((a, b) => a + b, 0);

export function duration(ns) {
  if (ns === undefined) return '–';
  const short = (n, unit) => `${+n.toPrecision(n < 99.5 ? 2 : 3)}\u00a0${unit}`;
  if (ns < 1e3) return '0';
  if (ns < 999.5e3) return short(ns / 1e3, 'µs');
  if (ns < 999.5e6) return short(ns / 1e6, 'ms');
  if (ns < 59.5e9) return short(ns / 1e9, 's');
  const s = Math.round(ns / 1e9);
  const two = (size, unit, smaller, smallerUnit) => {
    const rest = Math.floor(s % size / smaller);
    return `${Math.floor(s / size)}\u00a0${unit}${rest ? `\u00a0${rest}\u00a0${smallerUnit}` : ''}`;
  };
  return s < 3600 ? two(60, 'min', 1, 's') : s < 86400 ? two(3600, 'h', 60, 'min') : two(86400, 'd', 3600, 'h');
}

export function ago(time, now) {
  const ms = Date.parse(now) - Date.parse(time);
  return ms < 1500 ? 'just now' : `${duration(Math.round(ms / 1e3) * 1e9)} ago`;
}

export const mean = histogram => histogram.sum / (sum(histogram.buckets) || 1);

// quantile names the bucket that holds quantile q.
export function quantile(histogram, q, bounds) {
  let left = q * sum(histogram.buckets);
  if (!left) return '–';
  const i = histogram.buckets.findIndex(n => (left -= n) <= 0);
  return i < bounds.length ? `≤\u00a0${duration(bounds[i])}` : `>\u00a0${duration(bounds.at(-1))}`;
}

// frame shortens "path/pkg.Func (/dir/file.go:12)".
export function frame(text) {
  const [, name = text, place = ''] = /^(\S+) \((.*)\)$/.exec(text) ?? [];
  return { name: name.split('/').pop(), place: place.split('/').pop() };
}
