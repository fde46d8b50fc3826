// GraphiQL itself: loading its scripts, and running it for one caller at a time.

import { LiveLog } from "./live-log.js";
import { ResumableSubscription } from "./resumable.js";
import { isPassingFailure, post, RETRY_MS, tokenHeader } from "./server.js";
import { Workspace } from "./workspace.js";

/**
 * Fetches the pinned files. They are not in the page's head, where one that hangs would keep the whole page blank.
 * @param {HTMLTemplateElement} template
 */
export async function loadAssets(template) {
  const loading = [...document.importNode(template.content, true).children].map((tag) => {
    // Scripts that a script adds would otherwise run in the order in which they arrive.
    if (tag instanceof HTMLScriptElement) tag.async = false;
    const loaded = new Promise((resolve, reject) => {
      tag.addEventListener("load", resolve);
      tag.addEventListener("error", reject);
    });
    template.before(tag);
    return loaded;
  });
  await Promise.all(loading);
}

/**
 * @param {unknown} headers What the Headers pane holds.
 * @returns {import("./server.js").HeaderValues}
 */
function inLowerCase(headers) {
  return Object.fromEntries(Object.entries(headers ?? {}).map(([name, value]) => [name.toLowerCase(), String(value)]));
}

/**
 * Waits for a server that is down, since GraphiQL would not ask again.
 * @param {import("./server.js").Operation} operation
 * @param {AbortSignal} callerChanged
 */
async function fetchSchema(operation, callerChanged) {
  while (!callerChanged.aborted) {
    const answer = await post(operation, tokenHeader());
    if (!isPassingFailure(answer)) return answer;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
  // GraphiQL would show anything but data as an error, in the pane of the next caller.
  return new Promise(() => {});
}

export class Editor {
  #container;
  #workspace;
  /** @type {ReactRoot | undefined} */
  #root;
  #caller = new AbortController();

  /** Called after each operation, which may have changed the caller's rights or found them changed. */
  onOperationEnd = () => {};
  /** Called with whether the open tab's Headers pane names a caller of its own. */
  onOwnAuthorization = (/** @type {boolean} */ _hasOne) => {};

  /**
   * @param {HTMLElement} container
   * @param {string[]} examples
   */
  constructor(container, examples) {
    this.#container = container;
    this.#workspace = new Workspace(examples);
    // GraphiQL hears this key only while one of its editors has the focus.
    document.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.defaultPrevented) return;
      event.preventDefault();
      /** @type {HTMLElement | null} */ (container.querySelector(".graphiql-execute-button"))?.click();
    });
  }

  /** Starts GraphiQL afresh with the same tabs. Subscriptions end, and all answers and headers are gone. */
  restart() {
    this.#caller.abort();
    this.#caller = new AbortController();
    const { signal } = this.#caller;
    this.#root?.unmount();
    this.#workspace.openTabs();
    this.onOwnAuthorization(false);
    const properties = {
      fetcher: this.#fetcher(signal),
      storage: this.#workspace.storage,
      shouldPersistHeaders: false,
      defaultEditorToolsVisibility: false,
      onTabChange: (/** @type {import("./workspace.js").TabState} */ state) => {
        if (signal.aborted) return;
        this.#workspace.saveTabs(state);
        this.onOwnAuthorization(/"authorization"/i.test(state.tabs[state.activeTabIndex]?.headers ?? ""));
      },
    };
    this.#root = ReactDOM.createRoot(this.#container);
    this.#root.render(React.createElement(GraphiQL, properties));
  }

  resetTabs() {
    this.#workspace.resetTabs();
    this.restart();
  }

  /** @param {AbortSignal} callerChanged */
  #fetcher(callerChanged) {
    /**
     * @param {import("./server.js").Operation} operation
     * @param {{ headers?: unknown }} options
     */
    return async (operation, options) => {
      // GraphiQL's own request for the schema has no document, and may carry the Headers pane of the last caller.
      if (!("documentAST" in options)) return fetchSchema(operation, callerChanged);
      const headers = { ...tokenHeader(), ...inLowerCase(options.headers) };
      const subscription = ResumableSubscription.of(operation);
      if (subscription) {
        const log = new LiveLog(subscription, headers, callerChanged);
        log.onEnd = this.onOperationEnd;
        return log;
      }
      const answer = await post(operation, headers);
      this.onOperationEnd();
      return answer;
    };
  }
}
