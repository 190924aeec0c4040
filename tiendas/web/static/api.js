// Calls the till API with the page's session.

import { find } from "./dom.js";

const WAIT_MS = 70_000;
const REF_DIGITS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";

export class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  /** The request may or may not have been carried out. */
  get inDoubt() {
    return this.status === 0 || (this.status >= 500 && this.status !== 503);
  }
}

const asSentence = (text) => text.replace(/^store|^the /, (word) => word[0].toUpperCase() + word.slice(1)).replace(/[^.]$/, "$&.");

async function call(path, options) {
  let response, body;
  try {
    response = await fetch(`/api${path}`, { ...options, signal: AbortSignal.timeout(WAIT_MS) });
    body = await response.json();
  } catch {
    throw new Failure("The console did not answer.", 0);
  }
  if (response.status === 401) location.assign("/login");
  if (!response.ok) throw new Failure(asSentence(body.error), response.status);
  return body;
}

export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== "" && value != null);
  return call(`${path}?${new URLSearchParams(given)}`);
}

export function post(path, body = {}) {
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": find("meta[name=csrf]").content };
  return call(path, { method: "POST", headers, body: JSON.stringify(body) });
}

/** A write's key, short enough to copy from a receipt. */
export const newRef = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(10)), (byte) => REF_DIGITS[byte % 32]).join("");

/** Wraps `ask` so that a slow answer never overwrites the answer to a later question. */
export function latest(ask, show) {
  let asked = 0;
  return async () => {
    const turn = ++asked;
    const answer = await ask();
    if (turn === asked) show(answer);
  };
}

const troubles = new Map();

/** Runs `refresh` now and again while the page is in view. Returns a way to run it at once. */
export function poll(refresh, everyMs) {
  async function once() {
    try {
      await refresh();
      troubles.delete(refresh);
    } catch (failure) {
      if (!(failure instanceof Failure)) throw failure;
      troubles.set(refresh, `${failure.message} What you see may be out of date.`);
    }
    const [trouble = ""] = troubles.values();
    Object.assign(find("#offline"), { hidden: !trouble, textContent: trouble });
  }
  (async function again() {
    try {
      if (!document.hidden) await once();
    } finally {
      setTimeout(again, everyMs);
    }
  })();
  return once;
}
