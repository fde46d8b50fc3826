// Executes a request in graphql-js, over the values and the failures in the server's answer to the plain request.
//
// Where a failure has nulled its ancestors, their data is lost. Stand-ins take its place, so that graphql-js still
// reaches the failure and decides for itself how far the null spreads. A stand-in that shows is thus a disagreement.

import {
  executeSync,
  getNullableType,
  GraphQLError,
  type GraphQLLeafType,
  type GraphQLOutputType,
  type GraphQLSchema,
  introspectionTypes,
  isAbstractType,
  isEnumType,
  isLeafType,
  isListType,
  isNonNullType,
  isObjectType,
  SchemaMetaFieldDef,
  TypeMetaFieldDef,
} from "graphql";

import { fromPlainKey, plainKey } from "./plain.js";
import { type Answer, isObject, type Path, type Request } from "./request.js";
import type { Accepted } from "./verdict.js";

/** Each stands for a leaf whose value cannot be foretold. graphql-js lets only a number through a Float. */
export const ANY_VALUE = "<any value>";
export const ANY_FLOAT = Number.MIN_VALUE;
const STAND_IN = "<lost to a null>";

interface Source {
  __typename: string;
  /** Undefined in a stand-in. */
  data: Record<string, unknown> | undefined;
  path: Path;
}

/**
 * From now on graphql-js answers introspection from the plain answer too, since servers may list types in any order.
 * What introspection says is checked once, by `introspectionFaults`.
 */
export function replayIntrospectionToo(): void {
  const fields = introspectionTypes.filter(isObjectType).flatMap((type) => Object.values(type.getFields()));
  for (const field of [SchemaMetaFieldDef, TypeMetaFieldDef, ...fields]) delete field.resolve;
}

export function startsWith(path: Path, prefix: Path): boolean {
  return prefix.every((step, index) => path[index] === step);
}

export function replay(
  schema: GraphQLSchema,
  request: Request,
  { document }: Accepted,
  plain: Answer,
  canBeForetold: (value: unknown, field: string) => boolean,
): Answer {
  function complete(value: unknown, type: GraphQLOutputType, path: Path, field: string): unknown {
    const failures = (plain.errors ?? []).filter((error) => startsWith(error.path ?? [], path));
    const own = failures.find((error) => error.path?.length === path.length);
    if (own) return new GraphQLError(own.message, { extensions: own.extensions ?? {} });
    const nextSteps = failures.map((error) => error.path?.[path.length]);
    const isLost = value === undefined || value === null;
    if (isLost && failures.length === 0 && (value === null || !isNonNullType(type))) return null;

    const inner = getNullableType(type);
    if (isListType(inner)) {
      const items = Array.isArray(value) ? value : Array.from({ length: Math.max(-1, ...nextSteps.map(Number)) + 1 });
      return items.map((item, index) => complete(item, inner.ofType, [...path, index], field));
    }
    if (isLeafType(inner)) {
      if (isLost) return standIn(inner);
      if (isEnumType(inner) || canBeForetold(value, field)) return value;
      return inner.name === "Float" ? ANY_FLOAT : ANY_VALUE;
    }
    if (isObject(value)) return { __typename: String(value.__typename), data: value, path } satisfies Source;
    const guess = isAbstractType(inner) ? schema.getPossibleTypes(inner)[0] : inner;
    return {
      __typename: fromPlainKey(String(nextSteps[0])).type || String(guess),
      data: undefined,
      path,
    } satisfies Source;
  }

  const result = executeSync({
    schema,
    document,
    operationName: request.operationName,
    variableValues: request.variables,
    rootValue: { data: plain.data ?? undefined, path: [] },
    fieldResolver: (source: Source, _arguments, _context, info) => {
      const key = plainKey(info.parentType.name, info.path.key);
      return complete(source.data?.[key], info.returnType, [...source.path, key], `${info.parentType}.${info.fieldName}`);
    },
  });
  return JSON.parse(JSON.stringify(result));
}

function standIn(type: GraphQLLeafType): unknown {
  if (isEnumType(type)) return type.getValues()[0]?.value;
  return ["Int", "Float", "Boolean"].includes(type.name) ? 0 : STAND_IN;
}
