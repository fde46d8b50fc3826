// The browser's two stores. In another site's frame, a browser that blocks third-party cookies throws at any use of
// them, and values are then kept only until the page is left.

/** @typedef {Pick<Storage, "getItem" | "setItem" | "removeItem">} Store */

/**
 * @param {"localStorage" | "sessionStorage"} name
 * @returns {Store}
 */
function open(name) {
  try {
    globalThis[name].getItem("");
    return globalThis[name];
  } catch {
    /** @type {Map<string, string>} */
    const values = new Map();
    return {
      getItem: (key) => values.get(key) ?? null,
      setItem: (key, value) => void values.set(key, value),
      removeItem: (key) => void values.delete(key),
    };
  }
}

/** Shared by all windows, and lasting. */
export const local = open("localStorage");

/** Goes with its browser tab. */
export const session = open("sessionStorage");
