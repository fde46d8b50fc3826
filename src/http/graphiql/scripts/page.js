// The bar that says who is calling, and the start of the page.

import { Editor, loadAssets } from "./editor.js";
import {
  BASE,
  bearer,
  codeOf,
  hasToken,
  isPassingFailure,
  keepToken,
  post,
  RETRY_MS,
  signOut,
  tokenHeader,
} from "./server.js";

/** @typedef {{ id: string, login: string | null, subject: string, role: string }} User */

const WHO = { query: "{ viewer { id login subject role } viewerScope }" };
const END_SESSIONS = "mutation($id: ID!) { userEndSessions(id: $id) { __typename } }";
const ASSETS_PATIENCE_MS = 4000;

/** @type {Record<string, string>} */
const LIMITS = {
  READ_ONLY: ", with a read-only token",
  PIPELINE: ", with a token for pipeline work only",
  WORKER: ", with a token for media runs only",
};

/** @param {string} id */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @type {{ signIn: boolean, tabs: string[] }} */
const setup = await (await fetch(new URL("graphiql/setup.json", BASE))).json();

/** @type {Editor | undefined} */
let editor;
/** Who the answers on the screen belong to. @type {User | null} */
let caller = null;
/** Asking again about a dead token would only count as guessing. */
let tokenIsDead = false;
/** Counts questions about the caller, so that a late answer to an earlier one is ignored. */
let asked = 0;
/** @type {number | undefined} */
let retry;

/**
 * @param {User | null} user
 * @param {string} [scope]
 */
function showCaller(user, scope = "") {
  caller = user;
  element("who").textContent = user
    ? `You are ${user.login ?? user.subject} (${user.role.toLowerCase()})${LIMITS[scope] ?? ""}.`
    : "You are anonymous, and can read what is public.";
  element("sign-in").hidden = user !== null || !setup.signIn;
  element("end-sessions").hidden = user === null || hasToken();
  showSignOut();
}

function showSignOut() {
  element("sign-out").hidden = caller === null && !hasToken() && element("own-authorization").hidden;
}

async function checkCaller() {
  if (tokenIsDead) return;
  clearTimeout(retry);
  const question = ++asked;
  const answer = await post(WHO, tokenHeader());
  if (question !== asked) return;

  const problem = answer.errors?.[0]?.message ?? "";
  tokenIsDead = hasToken() && codeOf(answer) === "UNAUTHENTICATED";
  element("connection").textContent = tokenIsDead ? "" : problem;
  if (tokenIsDead) {
    element("who").textContent = "Your token has expired or been revoked. Paste another, or sign out.";
  } else if (answer.errors) {
    // A sign-in now could be undone by a sign-out that has yet to reach the server.
    element("sign-in").hidden = true;
    if (isPassingFailure(answer)) retry = setTimeout(checkCaller, RETRY_MS);
  } else {
    // The cookie is shared, so another window may have signed out.
    if (caller && caller.id !== answer.data.viewer?.id) editor?.restart();
    showCaller(answer.data.viewer, answer.data.viewerScope);
  }
  showSignOut();
}

/**
 * @param {User | null} user
 * @param {string} [scope]
 */
function changeCaller(user, scope) {
  tokenIsDead = false;
  element("refusal").textContent = "";
  showCaller(user, scope);
  editor?.restart();
  void checkCaller();
}

/**
 * Takes the token only once the server has accepted it.
 * @param {string} pasted
 */
async function useToken(pasted) {
  const token = pasted.trim().replace(/^bearer\s+/i, "");
  const stray = /[^ -~]/u.exec(token)?.[0];
  const answer = stray
    ? { errors: [{ message: `It holds the character ${stray}, which no token has. Paste it without quotes.` }] }
    : await post(WHO, bearer(token));
  if (answer.errors) {
    const isUnknown = codeOf(answer) === "UNAUTHENTICATED";
    const reason = isUnknown ? "It is unknown, expired or revoked." : answer.errors[0]?.message;
    element("refusal").textContent = `That token was not used. ${reason}`;
    return;
  }
  keepToken(token);
  changeCaller(answer.data.viewer, answer.data.viewerScope);
}

async function startEditor() {
  const explain = () => void (element("no-assets").hidden = false);
  const patience = setTimeout(explain, ASSETS_PATIENCE_MS);
  try {
    await loadAssets(/** @type {HTMLTemplateElement} */ (element("assets")));
  } catch {
    explain();
    return;
  }
  clearTimeout(patience);
  element("no-assets").hidden = true;
  editor = new Editor(element("graphiql"), setup.tabs);
  editor.onOperationEnd = () => void checkCaller();
  editor.onOwnAuthorization = (hasOne) => {
    element("own-authorization").hidden = !hasOne;
    showSignOut();
  };
  editor.restart();
}

element("sign-in").setAttribute("href", `${BASE}api/auth/login?${new URLSearchParams({ return: location.pathname })}`);

element("token-form").addEventListener("submit", (event) => {
  event.preventDefault();
  const input = /** @type {HTMLInputElement} */ (element("token"));
  void useToken(input.value);
  input.value = "";
});

element("sign-out").addEventListener("click", () => {
  signOut();
  changeCaller(null);
  element("sign-in").hidden = true;
});

element("end-sessions").addEventListener("click", async () => {
  const answer = await post({ query: END_SESSIONS, variables: { id: caller?.id } }, {});
  if (answer.errors) element("refusal").textContent = `Your sessions were not ended. ${answer.errors[0]?.message}`;
  else changeCaller(null);
});

element("examples").addEventListener("click", () => {
  if (confirm("Close your tabs and open the examples again?")) editor?.resetTabs();
});

addEventListener("focus", () => void checkCaller());
await Promise.all([checkCaller(), startEditor()]);
