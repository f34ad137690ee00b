import { query } from "./address.js";

const TOKEN = "clawvm-token";
const UNREACHABLE = {
  code: "UNREACHABLE",
  detail: "The ClawVM service did not answer. Check that it is still running, then try again.",
};

export class Unauthenticated extends Error {}

/** A refusal, with the `code`, `status` and other fields of the service's answer. */
export class Problem extends Error {
  constructor(fields) {
    super(fields.detail ?? `The service answered ${fields.status}.`);
    Object.assign(this, fields);
  }
}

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

async function call(route, fields, { headers, ...options }) {
  const access = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  const response = await fetch(`inspector/${route}?${query(fields)}`, {
    ...options,
    headers: { ...access, ...headers },
  }).catch((error) => {
    throw error.name === "AbortError" ? error : new Problem(UNREACHABLE);
  });
  if (response.status === 401) throw new Unauthenticated();
  if (response.ok) return response.text();
  const problem = await response.json().catch(() => ({}));
  throw new Problem({ status: response.status, ...problem });
}

export const getText = (route, fields = {}) => call(route, fields, { signal: requests.signal });

export const get = async (route, fields) => JSON.parse(await getText(route, fields));

/** Post JSON. A write goes on even if the reader leaves the view. */
export async function send(route, fields = {}, body = {}) {
  const headers = { "Content-Type": "application/json" };
  const answer = await call(route, fields, { method: "POST", headers, body: JSON.stringify(body) });
  return answer ? JSON.parse(answer) : null;
}
