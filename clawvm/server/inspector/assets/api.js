import { query } from "./address.js";

const TOKEN = "clawvm-token";

export class Unauthenticated extends Error {}

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (value) => sessionStorage.setItem(TOKEN, value),
  forget: () => sessionStorage.removeItem(TOKEN),
};

let requests = new AbortController();

/** Drop the requests of the view before. The signal tells when this view's turn is over. */
export function begin() {
  requests.abort();
  requests = new AbortController();
  return requests.signal;
}

export async function getText(route, fields = {}) {
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  const response = await fetch(`inspector/${route}?${query(fields)}`, {
    headers,
    signal: requests.signal,
  });
  if (response.status === 401) throw new Unauthenticated();
  if (response.ok) return response.text();
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The service answered ${response.status}.`);
}

export const get = async (route, fields) => JSON.parse(await getText(route, fields));
