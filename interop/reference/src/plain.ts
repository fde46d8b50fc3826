// Restates a valid request in the plainest way, to get the data over which graphql-js then runs the original.
//
// graphql-js does the restating: it collects the fields and coerces the arguments. The result has no named fragment,
// directive, literal, default or repeated key, so it leans on none of the parts of the server that are under test.

import {
  type FieldNode,
  type FragmentDefinitionNode,
  getArgumentValues,
  getNamedType,
  type GraphQLObjectType,
  type GraphQLSchema,
  isAbstractType,
  isCompositeType,
  Kind,
} from "graphql";
import { collectFields, collectSubfields } from "graphql/execution/collectFields.js";
import { getFieldDef } from "graphql/execution/execute.js";

import { type Request, Undecided } from "./request.js";
import type { Accepted } from "./verdict.js";

type Collected = Map<string, readonly FieldNode[]>;

/** The key under which the plain request asks for a field. It holds the type, so that no two fields ever merge. */
export function plainKey(type: string, key: string | number): string {
  return `at_${type}_as_${key}`;
}

export function fromPlainKey(plain: string): { type: string; key: string } {
  const [, type = "", key = plain] = /^at_(\w+?)_as_(\w+)$/.exec(plain) ?? [];
  return { type, key };
}

export class PlainRequest {
  readonly request: Request;
  /** The keys of fields that fail before they run, because a variable is null where null may not be. */
  readonly failedKeys = new Set<string>();
  private readonly fragments: Record<string, FragmentDefinitionNode> = {};
  private readonly definitions: string[] = [];
  private readonly variables: Record<string, unknown> = {};

  constructor(
    private readonly schema: GraphQLSchema,
    private readonly accepted: Accepted,
    isAnonymous: boolean,
  ) {
    const { document, operation, variables } = accepted;
    for (const definition of document.definitions) {
      if (definition.kind === Kind.FRAGMENT_DEFINITION) this.fragments[definition.name.value] = definition;
    }
    const root = schema.getRootType(operation.operation) as GraphQLObjectType;
    const body = this.fields(root, () =>
      collectFields(schema, this.fragments, variables, root, operation.selectionSet),
    );
    const head = this.definitions.length > 0 ? `(${this.definitions.join(", ")})` : "";
    this.request = {
      query: `${operation.operation}${head} { __typename ${body} }`,
      variables: this.variables,
      isAnonymous,
    };
  }

  private fields(type: GraphQLObjectType, collect: () => Collected): string {
    let collected: Collected;
    try {
      collected = collect();
    } catch {
      throw new Undecided("the specification does not say what a null `if` does");
    }
    return [...collected].flatMap(([key, nodes]) => this.field(type, key, nodes) ?? []).join(" ");
  }

  private field(parent: GraphQLObjectType, key: string, nodes: readonly FieldNode[]): string | undefined {
    const node = nodes[0] as FieldNode;
    const field = getFieldDef(this.schema, parent, node);
    if (!field || field.name === "__typename") return undefined;
    let given: Record<string, unknown>;
    try {
      given = getArgumentValues(field, node, this.accepted.variables);
    } catch {
      this.failedKeys.add(key);
      return undefined;
    }
    const passed = field.args.filter(({ name }) => name in given);
    const written = passed.map(({ name, type }) => `${name}: ${this.variable(String(type), given[name])}`);
    const call = `${plainKey(parent.name, key)}: ${field.name}${written.length > 0 ? `(${written.join(", ")})` : ""}`;

    const type = getNamedType(field.type);
    if (!isCompositeType(type)) return call;
    const under = (object: GraphQLObjectType) =>
      this.fields(object, () => collectSubfields(this.schema, this.fragments, this.accepted.variables, object, nodes));
    const body = isAbstractType(type)
      ? this.schema.getPossibleTypes(type).map((object) => `... on ${object.name} { __typename ${under(object)} }`)
      : ["__typename", under(type)];
    return `${call} { ${body.join(" ")} }`;
  }

  private variable(type: string, value: unknown): string {
    const name = `v${this.definitions.length}`;
    this.definitions.push(`$${name}: ${type}`);
    this.variables[name] = value;
    return `$${name}`;
  }
}
