// Random values of an input type, and the ways to write one in a document.

import {
  getNullableType,
  type GraphQLInputType,
  type GraphQLSchema,
  isEnumType,
  isInputObjectType,
  isListType,
  isNonNullType,
  isRequiredInputField,
} from "graphql";

import type { Random } from "./random.js";
import { isObject } from "./request.js";
import type { Samples } from "./samples.js";

export const TEXTS = [
  "",
  "demo",
  "EG",
  "A reason that is long enough.",
  'a "quoted" \\ word',
  "two\nlines",
  "القارئ 😀",
];

/** The names around a value, nearest first: its input field or argument, and at last the field that takes it. */
export type Place = readonly [string, ...string[]];

export class Values {
  constructor(
    private readonly schema: GraphQLSchema,
    private readonly samples: Samples,
    private readonly random: Random,
  ) {}

  /** As it would be sent in a variable. */
  of(type: GraphQLInputType, place: Place): unknown {
    const random = this.random;
    if (!isNonNullType(type) && random.percent(8)) return null;
    const inner = getNullableType(type);
    if (isListType(inner)) {
      const item = () => this.of(inner.ofType, place);
      // One item may stand for a list of one.
      return random.percent(20) ? item() : random.several(0, 2, item);
    }
    if (isInputObjectType(inner)) {
      const fields = Object.values(inner.getFields());
      const given = fields.filter((field) => isRequiredInputField(field) || random.below(fields.length + 1) < 2);
      return Object.fromEntries(given.map((field) => [field.name, this.of(field.type, [field.name, ...place])]));
    }
    if (isEnumType(inner)) return random.pick(inner.getValues()).name;
    return this.scalar(String(inner), place);
  }

  private scalar(type: string, place: Place): unknown {
    const random = this.random;
    switch (type) {
      case "Boolean":
        return random.percent(50);
      case "Int":
        return random.percent(80) ? 1 + random.below(3) : random.pick([0, -1, -1, 2 ** 31 - 1, -(2 ** 31)]);
      case "SafeInt":
        return random.pick([0, 3, 60, 2 ** 40]);
      case "Float":
        return random.pick([0, 1, 0.5, -2.25, 1e21]);
      case "DateTime":
        return random.pick(["2020-01-01T00:00:00Z", "2999-05-12T09:30:00.250+02:00"]);
      case "ID":
        return random.percent(92) ? random.pick(this.samples.ids(place)) : random.pick(["nothing", 7]);
      case "String":
        return this.text(place);
      case "JSON":
        return random.pick([1, "text", [true, null], { nested: { list: [1.5] } }]);
      case "JSONObject":
        return { key: "value" };
      default:
        throw new Error(`add the scalar ${type} to values.ts and to verdict.ts`);
    }
  }

  private text(place: Place): string {
    const random = this.random;
    const known = place.at(-1) === "__type" ? Object.keys(this.schema.getTypeMap()) : this.samples.texts(place[0]);
    if (known.length > 0 && random.percent(65)) return random.pick(known);
    return random.percent(50) ? `new_name_${random.below(1000)}` : random.pick(TEXTS);
  }

  /** `replace` may put a variable in place of the value, or of any part of it. */
  literal(value: unknown, type?: GraphQLInputType, replace?: Replacer): string {
    const variable = type && replace?.(value, type);
    if (variable) return variable;
    const inner = type && getNullableType(type);
    if (Array.isArray(value)) {
      const itemType = isListType(inner) ? inner.ofType : undefined;
      return `[${value.map((item) => this.literal(item, itemType, replace)).join(", ")}]`;
    }
    if (isListType(inner) && value !== null) return this.literal(value, inner.ofType);
    if (isObject(value)) {
      const fields = isInputObjectType(inner) ? inner.getFields() : {};
      const entries = this.random.shuffled(Object.entries(value));
      return `{${entries.map(([name, item]) => `${name}: ${this.literal(item, fields[name]?.type, replace)}`).join(", ")}}`;
    }
    if (typeof value !== "string") return JSON.stringify(value);
    return isEnumType(inner) ? value : this.quoted(value);
  }

  private quoted(text: string): string {
    const hex = (code: number | undefined) => (code ?? 0).toString(16);
    switch (this.random.below(12)) {
      case 0:
        return `"${text.replace(/./gs, (unit) => `\\u${hex(unit.charCodeAt(0)).padStart(4, "0")}`)}"`;
      case 1:
        return `"${text.replace(/./gsu, (character) => `\\u{${hex(character.codePointAt(0))}}`)}"`;
      case 2:
        return `"""\n    ${text.replaceAll("\n", "\r\n    ")}${this.random.pick(["", '\\"""'])}\n  """`;
      default:
        return JSON.stringify(text);
    }
  }
}

export type Replacer = (value: unknown, type: GraphQLInputType) => string | undefined;
