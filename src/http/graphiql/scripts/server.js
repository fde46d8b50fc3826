// Calls to the server, and the credentials that they carry.

import { local, session } from "./browser-storage.js";

/**
 * @typedef {{ query: string, variables?: Record<string, unknown>, operationName?: string | null }} Operation
 * @typedef {{ message: string, extensions?: { code?: string } }} Failure
 * @typedef {{ data?: any, errors?: Failure[] }} Answer
 * @typedef {Record<string, string>} HeaderValues
 */

/** Where the server's routes begin. Behind a proxy, that may be under a path. */
export const BASE = new URL("..", import.meta.url);

export const CONNECTION_LOST = "The connection to the server was lost.";

// Two servers may share an origin under different paths.
const TOKEN = `inspector:token:${BASE.pathname}`;
const SIGNING_OUT = `inspector:signing-out:${BASE.pathname}`;

/** The pasted token, as a header. */
export function tokenHeader() {
  const token = session.getItem(TOKEN);
  return token ? bearer(token) : {};
}

/**
 * @param {string} token
 * @returns {HeaderValues}
 */
export function bearer(token) {
  return { authorization: `Bearer ${token}` };
}

/** @param {string} token */
export function keepToken(token) {
  session.setItem(TOKEN, token);
}

export function hasToken() {
  return session.getItem(TOKEN) !== null;
}

/** Only the server can clear its cookie. Until it has, no window sends anything else. */
export function signOut() {
  session.removeItem(TOKEN);
  local.setItem(SIGNING_OUT, "yes");
}

/** Throws if the cookie of someone who has signed out may still be there. */
export async function finishSigningOut() {
  if (!local.getItem(SIGNING_OUT)) return;
  const response = await fetch(new URL("api/auth/logout", BASE), { method: "POST" });
  // Any other refusal would only be repeated, and the bar then shows who the cookie still names.
  if (response.status >= 500 || response.status === 429) throw new Error(`signing out gave ${response.status}`);
  local.removeItem(SIGNING_OUT);
}

/**
 * @param {string} message
 * @param {string} code
 * @returns {Answer}
 */
function failure(message, code) {
  return { errors: [{ message, extensions: { code } }] };
}

/** @param {Answer} answer */
export function codeOf(answer) {
  return answer.errors?.[0]?.extensions?.code;
}

/**
 * Never throws: what goes wrong on the way is an answer with one error.
 * @param {Operation} operation
 * @param {HeaderValues} headers
 * @returns {Promise<Answer>}
 */
export async function post(operation, headers) {
  let checked;
  try {
    checked = new Headers({ "content-type": "application/json", ...headers });
  } catch {
    return failure("A header holds a character that cannot be sent, such as a curly quote.", "INVALID");
  }
  try {
    await finishSigningOut();
    const body = JSON.stringify(operation);
    const response = await fetch(new URL("graphql", BASE), { method: "POST", headers: checked, body });
    const answer = await response.json().catch(() => null);
    if (answer?.data || answer?.errors) return answer;
    // A proxy answers for a server that is down, with a page of its own.
    if (response.ok || response.status >= 500) return { errors: [{ message: CONNECTION_LOST }] };
    return failure(`A proxy refused the request with the status ${response.status}.`, "INVALID");
  } catch {
    return { errors: [{ message: CONNECTION_LOST }] };
  }
}

/** How long to wait before asking again. */
export const RETRY_MS = 2000;

/**
 * Whether the same request may work in a moment.
 * @param {Answer} answer
 */
export function isPassingFailure(answer) {
  return answer.errors?.[0]?.message === CONNECTION_LOST || codeOf(answer) === "UNAVAILABLE";
}
