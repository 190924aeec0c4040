// Calls the till API with the page's session. Pages read through view.js, and write through writer.js.

import { adopt, csrf, logInAgain } from "./session.js";

const WAIT_MS = 70_000;

export class Failure extends Error {
  constructor(message, status, code) {
    super(message);
    this.status = status;
    this.code = code;
  }

  /** The request may or may not have been carried out. */
  get inDoubt() {
    return this.status === 0 || (this.status >= 500 && this.status !== 503);
  }
}

/** For a `catch` that is only about the request: a mistake in a script must not pass for one. */
export function asFailure(error) {
  if (error instanceof Failure) return error;
  throw error;
}

const asSentence = (text) => text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)).replace(/[^.]$/, "$&.");

async function call(path, options) {
  let response, body;
  try {
    response = await fetch(`/api${path}`, { ...options, signal: AbortSignal.timeout(WAIT_MS) });
    body = await response.json();
  } catch {
    throw new Failure("The console did not answer.", 0);
  }
  if (response.status === 401) logInAgain();
  if (response.ok) return body;
  if (typeof body?.error !== "string") throw new Failure("The console did not answer.", 0); // a proxy did
  throw new Failure(asSentence(body.error), response.status, body.reason_code);
}

export const withQuery = (path, query) =>
  `${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value !== "" && value != null))}`;

export const get = (path, query = {}) => call(withQuery(path, query));

export async function post(path, body) {
  const send = () => call(path, { method: "POST", headers: { "Content-Type": "application/json", "X-CSRF-Token": csrf() }, body: JSON.stringify(body) });
  try {
    return await send();
  } catch (failure) {
    if (failure.status !== 403) throw failure;
    const [old, session] = [csrf(), await get("/me")];
    if (session.csrf === old || !adopt(session)) throw failure;
    return send();
  }
}
