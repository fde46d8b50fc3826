// Ids and texts that the server's data holds, so that random arguments often name something real.

import { readFileSync } from "node:fs";

import { isObject } from "./request.js";
import { FIXTURE } from "./server.js";

export class Samples {
  private readonly textsByField = new Map<string, Set<string>>();
  private readonly idsByType = new Map<string, Set<string>>();
  private readonly all = new Set<string>();

  constructor() {
    this.collect("", JSON.parse(readFileSync(new URL("answers/operator.json", FIXTURE), "utf8")));
  }

  private collect(field: string, value: unknown): void {
    if (Array.isArray(value)) {
      for (const item of value) this.collect(field, item);
    } else if (isObject(value)) {
      // An input names a riwayah or a channel by its slug.
      this.collect(field, value.slug);
      for (const [name, inner] of Object.entries(value)) this.collect(name, inner);
    } else if (typeof value === "string" && !value.includes("://")) {
      // Addresses are left out, so that no request can ask the server to fetch one.
      const isId = field === "id";
      const map = isId ? this.idsByType : this.textsByField;
      const key = isId ? Buffer.from(value, "base64url").toString().replace(/:.*/s, "") : field;
      map.set(key, (map.get(key) ?? new Set<string>()).add(value));
      this.all.add(value);
    }
  }

  has(text: string): boolean {
    return this.all.has(text);
  }

  /** What fields of this name hold. */
  texts(field: string): string[] {
    return [...(this.textsByField.get(field === "after" || field === "before" ? "endCursor" : field) ?? [])];
  }

  /** Ids of the type that the first such name mentions, as `reciterId` and `reciterUpdate` do, or else of any type. */
  ids(names: readonly string[]): string[] {
    for (const name of names) {
      const match = [...this.idsByType].find(([type]) => name.toLowerCase().includes(type.toLowerCase()));
      if (match) return [...match[1]];
    }
    return [...this.idsByType.values()].flatMap((ids) => [...ids].slice(0, 3));
  }
}
