// Compares the server's full introspection with what graphql-js makes of schema.graphql.

import {
  buildClientSchema,
  getIntrospectionQuery,
  type GraphQLSchema,
  introspectionFromSchema,
  type IntrospectionQuery,
  isIntrospectionType,
  isSpecifiedScalarType,
  validateSchema,
} from "graphql";

import { dataFault } from "./compare.js";
import type { Fault } from "./request.js";
import type { Server } from "./server.js";

const EVERYTHING = {
  specifiedByUrl: true,
  directiveIsRepeatable: true,
  inputValueDeprecation: true,
  oneOf: true,
  // async-graphql gives the description of the type `__Schema` there, and offers no way to set another.
  schemaDescription: false,
  experimentalDirectiveDeprecation: false,
};

function byName<T extends { name: string }>(items: readonly T[]): Record<string, T> {
  return Object.fromEntries([...items].sort((a, b) => (a.name < b.name ? -1 : 1)).map((item) => [item.name, item]));
}

/** Leaves out what the specification leaves open: the order of types, and the wording of what it defines. */
function comparable(schema: GraphQLSchema, { __schema }: IntrospectionQuery): Record<string, unknown> {
  const types = __schema.types.map((type) => {
    const known = schema.getType(type.name);
    if (known && (isIntrospectionType(known) || isSpecifiedScalarType(known)))
      return { name: type.name, kind: type.kind };
    return "possibleTypes" in type && type.possibleTypes
      ? { ...type, possibleTypes: byName(type.possibleTypes) }
      : type;
  });
  const directives = __schema.directives
    .filter(({ locations }) => locations.includes("FIELD" as (typeof locations)[number]))
    .map(({ name, locations, isRepeatable, args }) => ({
      name,
      locations,
      isRepeatable,
      args: args.map(({ type }) => type),
    }));
  return { ...__schema, types: Object.keys(byName(types)), directives: byName(directives), ...byName(types) };
}

/** The first fault in each type, and in each other part of the schema. */
export async function introspectionFaults(schema: GraphQLSchema, server: Server): Promise<Fault[]> {
  const answer = await server.send({ query: getIntrospectionQuery(EVERYTHING), variables: {}, isAnonymous: true });
  if (answer.errors) return [{ kind: "introspection failed", detail: JSON.stringify(answer.errors) }];
  const introspected = answer.data as IntrospectionQuery;
  const [invalid] = validateSchema(buildClientSchema(introspected));
  if (invalid) return [{ kind: "the introspected schema is invalid", detail: invalid.message }];
  const expected = comparable(schema, introspectionFromSchema(schema, EVERYTHING));
  const actual = comparable(schema, introspected);
  return Object.entries(expected).flatMap(([name, part]) => dataFault(part, actual[name], name) ?? []);
}
