// Random requests that are meant to be valid. They come from the schema alone, so a new field is covered at once.

import {
  doTypesOverlap,
  getNamedType,
  getNullableType,
  type GraphQLAbstractType,
  GraphQLBoolean,
  type GraphQLCompositeType,
  type GraphQLField,
  type GraphQLInputType,
  GraphQLNonNull,
  type GraphQLSchema,
  isAbstractType,
  isCompositeType,
  isNonNullType,
  isObjectType,
  isRequiredArgument,
  isUnionType,
  OperationTypeNode,
  SchemaMetaFieldDef,
  TypeMetaFieldDef,
  TypeNameMetaFieldDef,
} from "graphql";

import type { Random } from "./random.js";
import type { Request } from "./request.js";
import type { Samples } from "./samples.js";
import { type Place, Values } from "./values.js";

type Field = GraphQLField<unknown, unknown>;

/** One operation, with the fragments and the variables that it uses. */
class Operation {
  readonly variables: Record<string, unknown> = {};
  private readonly definitions: { name: string; type: GraphQLInputType; text: string }[] = [];
  private readonly fragments: { name: string; type: GraphQLCompositeType; text: string }[] = [];
  /** What each response key stands for. A key has one meaning in the whole operation, so any two fields can merge. */
  private readonly meanings = new Map<string, string>();
  private readonly calls: { parent: GraphQLCompositeType; field: Field; text: string }[] = [];
  private names = 0;

  constructor(
    readonly name: string,
    private readonly schema: GraphQLSchema,
    private readonly values: Values,
    private readonly random: Random,
  ) {}

  /** The operation, and then its fragments. */
  write(kind: OperationTypeNode, isNamed: boolean): string[] {
    const root = this.schema.getRootType(kind);
    if (!root) throw new Error(`the schema has no ${kind}`);
    const isSubscription = kind === OperationTypeNode.SUBSCRIPTION;
    const body = isSubscription
      ? `{ ${this.field(root, this.random.pick(Object.values(root.getFields())), 1)} }`
      : this.selectionSet(root, 2 + this.random.below(3));
    const variables = this.definitions.length > 0 ? `(${this.definitions.map(({ text }) => text).join(", ")})` : "";
    const head = `${kind} ${isNamed ? this.name : ""}${variables}`;
    const operation = head === "query " && this.random.percent(70) ? body : `${this.description()}${head} ${body}`;
    return [operation, ...this.fragments.map(({ text }) => text)];
  }

  private freshName(prefix: string): string {
    this.names += 1;
    return `${prefix}${this.name}${this.names}`;
  }

  private description(): string {
    return this.random.percent(2) ? '"What it is for" ' : "";
  }

  private selectionSet(type: GraphQLCompositeType, depth: number): string {
    const most = depth > 1 && isObjectType(type) ? 3 : 4;
    return `{ ${this.random.several(1, most, () => this.selection(type, depth)).join(" ")} }`;
  }

  private selection(parent: GraphQLCompositeType, depth: number): string {
    const random = this.random;
    if (isAbstractType(parent) && random.percent(15)) return this.sharedKey(parent);
    if (depth > 0 && random.percent(isAbstractType(parent) ? 75 : 14)) return this.fragment(parent, depth);
    const earlier = this.calls.filter((call) => call.parent === parent && (depth > 0 || isLeaf(call.field)));
    if (earlier.length > 0 && random.percent(18)) {
      const { field, text } = random.pick(earlier);
      return this.finishField(field, text, depth);
    }
    const fields = isUnionType(parent) ? [] : Object.values(parent.getFields());
    const branches = depth > 0 ? fields.filter((field) => !isLeaf(field)) : [];
    const choices =
      branches.length > 0 && random.percent(50) ? branches : fields.filter((field) => depth > 0 || isLeaf(field));
    if (choices.length === 0 || random.percent(5)) return this.field(parent, TypeNameMetaFieldDef, depth);
    if (parent === this.schema.getQueryType() && depth > 0 && random.percent(8)) {
      // The whole schema is a long list, so it is not followed far.
      return random.percent(25)
        ? this.field(parent, SchemaMetaFieldDef, 2)
        : this.field(parent, TypeMetaFieldDef, depth);
    }
    // Few fields give an interface, and they are where fragments matter most.
    const abstract = branches.filter((field) => isAbstractType(getNamedType(field.type)));
    return this.field(parent, random.pick(abstract.length > 0 && random.percent(12) ? abstract : choices), depth);
  }

  /** Under different types one key may name two fields, but only if they have the same shape. Here some do not. */
  private sharedKey(parent: GraphQLAbstractType): string {
    const key = this.freshName("shared");
    const types = this.random.shuffled(this.schema.getPossibleTypes(parent)).slice(0, 2);
    const shape = this.random.pick(["String", "String!", undefined]);
    const fragments = types.map((type) => {
      const leaves = Object.values(type.getFields()).filter(isLeaf);
      const alike = leaves.filter((field) => String(field.type) === shape);
      const field = `${key}: ${this.random.pick(alike.length > 0 ? alike : leaves).name}`;
      return `... on ${type.name} { ${this.random.percent(50) ? field : `... { ${field} }`} }`;
    });
    return fragments.join(" ");
  }

  private fragment(parent: GraphQLCompositeType, depth: number): string {
    const random = this.random;
    const earlier = this.fragments.filter(({ type }) => doTypesOverlap(this.schema, type, parent));
    if (earlier.length > 0 && random.percent(30)) return `...${random.pick(earlier).name}${this.directives()}`;
    const related = isAbstractType(parent) ? this.schema.getPossibleTypes(parent) : parent.getInterfaces();
    const type = random.pick([parent, ...related]);
    const body = this.selectionSet(type, depth - random.below(2));
    if (random.percent(50)) {
      const condition = type === parent && random.percent(40) ? "" : ` on ${type.name}`;
      return `...${condition}${this.directives()} ${body}`;
    }
    const name = this.freshName("Part");
    this.fragments.push({ name, type, text: `${this.description()}fragment ${name} on ${type.name} ${body}` });
    return `...${name}${this.directives()}`;
  }

  private field(parent: GraphQLCompositeType, field: Field, depth: number): string {
    const given = field.args.filter((argument) => isRequiredArgument(argument) || this.random.percent(20));
    const written = this.random
      .shuffled(given)
      .map(({ name, type }) => `${name}: ${this.argument(type, [name, field.name])}`);
    const call = written.length > 0 ? `${field.name}(${written.join(", ")})` : field.name;
    const meaning = `${call}: ${field.type}`;
    const isFree = (this.meanings.get(field.name) ?? meaning) === meaning;
    const key = isFree && this.random.percent(80) ? field.name : this.freshName("key");
    this.meanings.set(key, meaning);
    const text = key === field.name ? call : `${key}: ${call}`;
    this.calls.push({ parent, field, text });
    return this.finishField(field, text, depth);
  }

  private finishField(field: Field, call: string, depth: number): string {
    const type = getNamedType(field.type);
    return `${call}${this.directives()}${isCompositeType(type) ? ` ${this.selectionSet(type, depth - 1)}` : ""}`;
  }

  private directives(): string {
    const names = this.random.shuffled(["skip", "include"]).filter(() => this.random.percent(5));
    return names.map((name) => ` @${name}(if: ${this.argument(new GraphQLNonNull(GraphQLBoolean), ["if"])})`).join("");
  }

  private argument(type: GraphQLInputType, place: Place): string {
    const replace = (value: unknown, at: GraphQLInputType) =>
      this.random.percent(25) ? `$${this.variable(value, at, place)}` : undefined;
    return this.values.literal(this.values.of(type, place), type, replace);
  }

  private variable(value: unknown, wanted: GraphQLInputType, place: Place): string {
    const random = this.random;
    const earlier = this.definitions.filter(({ type }) => String(type) === String(wanted));
    if (earlier.length > 0 && random.percent(20)) return random.pick(earlier).name;

    const name = this.freshName("value");
    const nullable = getNullableType(wanted);
    const hasDefault = random.percent(35);
    // A default lets a variable that may be null stand where null may not.
    const mustBeNonNull = isNonNullType(wanted) && !hasDefault;
    const type = mustBeNonNull || (value !== null && random.percent(25)) ? new GraphQLNonNull(nullable) : nullable;
    const isSent = random.percent(hasDefault ? 50 : isNonNullType(type) ? 100 : 80);
    if (isSent) this.variables[name] = hasDefault && !isNonNullType(type) && random.percent(15) ? null : value;
    const fallback = isSent ? this.values.of(new GraphQLNonNull(nullable), place) : value;
    const text = `${this.description()}$${name}: ${type}${hasDefault ? ` = ${this.values.literal(fallback, type)}` : ""}`;
    this.definitions.push({ name, type: wanted, text });
    return name;
  }
}

function isLeaf(field: Field): boolean {
  return !isCompositeType(getNamedType(field.type));
}

export function generate(schema: GraphQLSchema, samples: Samples, random: Random): Request {
  const values = new Values(schema, samples, random);
  const kind = random.percent(35) ? OperationTypeNode.MUTATION : OperationTypeNode.QUERY;
  const chosen = new Operation("A", schema, values, random);
  const hasOthers = random.percent(12);
  const isNamed = hasOthers || random.percent(40);
  const definitions = chosen.write(kind, isNamed);
  if (hasOthers) {
    definitions.push(
      ...new Operation("B", schema, values, random).write(random.pick(Object.values(OperationTypeNode)), true),
    );
  }
  return {
    query: random.shuffled(definitions).join("\n"),
    variables: chosen.variables,
    operationName: hasOthers || (isNamed && random.percent(50)) ? chosen.name : undefined,
    isAnonymous: random.percent(kind === OperationTypeNode.MUTATION ? 8 : 30),
    hasDecimalPoints: random.percent(10),
  };
}
