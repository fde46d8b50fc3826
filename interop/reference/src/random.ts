import { createHash } from "node:crypto";

/** Choices that depend on nothing but the seed. */
export class Random {
  private drawn = 0;

  constructor(private readonly seed: string) {}

  below(limit: number): number {
    this.drawn += 1;
    return createHash("sha256").update(`${this.seed}/${this.drawn}`).digest().readUInt32BE() % limit;
  }

  percent(chance: number): boolean {
    return this.below(100) < chance;
  }

  pick<T>(choices: readonly T[]): T {
    if (choices.length === 0) throw new Error("there is nothing to pick from");
    return choices[this.below(choices.length)] as T;
  }

  /** From `least` to `most` results of `make`. */
  several<T>(least: number, most: number, make: () => T): T[] {
    return Array.from({ length: least + this.below(most - least + 1) }, make);
  }

  shuffled<T>(items: readonly T[]): T[] {
    const left = [...items];
    return items.flatMap(() => left.splice(this.below(left.length), 1));
  }
}
