// Calls to the handler that served the page, wherever it is mounted.

// A browser would resolve the aliases "." and ".." as directories.
export const poolPath = alias => `api/pools/${/^\.\.?$/.test(alias) ? ':' : ''}${encodeURIComponent(alias)}`;

const encode = params => new URLSearchParams(Object.entries(params).filter(([, value]) => value !== undefined));

async function call(path, options) {
  // Without any login that the address holds, which fetch refuses.
  const response = await fetch(new URL(path, location.origin + location.pathname), options);
  const body = await response.json().catch(() => undefined);
  if (response.ok && body) return body;
  throw Object.assign(new Error(body?.error ?? `unexpected reply (${response.status})`), { status: response.status });
}

export const get = (path, params, signal) => call(`${path}?${encode(params)}`, { signal: AbortSignal.any([signal, AbortSignal.timeout(15e3)]) });
export const post = (path, params) => call(path, { method: 'POST', body: encode(params) });
