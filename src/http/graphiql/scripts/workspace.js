// What GraphiQL remembers: tabs, history and settings.
//
// GraphiQL would store each window's tabs over those of the others, and keep the Headers pane in its history, tokens
// and all. So it gets a store that holds no headers, and tabs are saved here, as changes to what is stored.

import { local } from "./browser-storage.js";

/**
 * @typedef {object} Tab
 * @property {string} id
 * @property {string} title
 * @property {string | null} query
 * @property {string | null} variables
 * @property {string | null} headers
 * @property {string | null} operationName
 * @property {string | null} response
 *
 * @typedef {{ tabs: Tab[], activeTabIndex: number }} TabState
 */

const TABS = "graphiql:tabState";
const HISTORY = ["graphiql:queries", "graphiql:favorites"];
const SETTINGS = ["graphiql:theme", "graphiql:visiblePlugin"];
const HEADERS = "graphiql:headers";

/** @param {unknown} value */
function withoutPrivateParts(value) {
  return JSON.stringify(value, (key, part) => (["headers", "response", "hash"].includes(key) ? null : part));
}

/**
 * @param {string} key
 * @returns {any} Null if it is absent or damaged.
 */
function readJson(key) {
  try {
    return JSON.parse(local.getItem(key) ?? "null");
  } catch {
    return null;
  }
}

/**
 * @param {string} query
 * @param {number} index
 * @returns {Tab}
 */
function exampleTab(query, index) {
  const name = /^(?:query|mutation|subscription) (\w+)/m.exec(query)?.[1] ?? "Example";
  // Every window gives it the same id, so that it is stored once.
  const id = `example-${index}`;
  return { id, title: name, operationName: name, query, variables: null, headers: null, response: null };
}

/**
 * @param {Tab} one
 * @param {Tab | undefined} other
 */
function haveSameText(one, other) {
  return other && (one.query ?? "") === (other.query ?? "") && (one.variables ?? "") === (other.variables ?? "");
}

export class Workspace {
  /** @type {TabState} */
  #examples;
  /** This window's tabs when it last opened or saved them. @type {TabState} */
  #known;

  /** @param {string[]} examples */
  constructor(examples) {
    this.#examples = { tabs: examples.map(exampleTab), activeTabIndex: 0 };
    this.#known = this.#examples;
    // An earlier release may have left a token in any of these.
    local.removeItem(HEADERS);
    for (const key of [TABS, ...HISTORY]) {
      const stored = readJson(key);
      if (stored) local.setItem(key, withoutPrivateParts(stored));
      else local.removeItem(key);
    }
  }

  /** @returns {TabState} */
  #stored() {
    const stored = readJson(TABS);
    return stored?.tabs?.[stored.activeTabIndex] ? stored : this.#examples;
  }

  /** Call it before GraphiQL starts. */
  openTabs() {
    this.#known = this.#stored();
  }

  resetTabs() {
    local.removeItem(TABS);
  }

  /**
   * Stores what this window has added, edited and closed, and keeps what other windows have.
   * @param {TabState} state
   */
  saveTabs(state) {
    const stored = new Map(this.#stored().tabs.map((tab) => [tab.id, tab]));
    const known = new Map(this.#known.tabs.map((tab) => [tab.id, tab]));
    const active = state.tabs[state.activeTabIndex];
    const ours = state.tabs.flatMap((tab) => {
      if (!haveSameText(tab, known.get(tab.id))) return [tab];
      return stored.get(tab.id) ?? (tab === active ? [tab] : []);
    });
    const theirs = [...stored.values()].filter(({ id }) => !known.has(id) && !ours.some((tab) => tab.id === id));
    const activeTabIndex = Math.max(0, ours.findIndex((tab) => tab.id === active?.id));
    try {
      local.setItem(TABS, withoutPrivateParts({ tabs: [...ours, ...theirs], activeTabIndex }));
      this.#known = state;
    } catch {
      // The store is full. The tabs stay open, and the next change tries again.
    }
  }

  /** GraphiQL's `storage`. */
  storage = {
    length: 0,
    /** @param {string} key */
    getItem: (key) => {
      const active = this.#known.tabs[this.#known.activeTabIndex];
      if (key === TABS) return withoutPrivateParts(this.#known);
      if (key === "graphiql:query") return active?.query ?? null;
      if (key === "graphiql:variables") return active?.variables ?? null;
      return local.getItem(key);
    },
    /**
     * @param {string} key
     * @param {string} value
     */
    setItem: (key, value) => {
      if (key === TABS || key === HEADERS) return;
      local.setItem(key, HISTORY.includes(key) ? withoutPrivateParts(JSON.parse(value)) : value);
    },
    /** @param {string} key */
    removeItem: (key) => local.removeItem(key),
    clear: () => [TABS, ...HISTORY, ...SETTINGS].forEach((key) => local.removeItem(key)),
  };
}
