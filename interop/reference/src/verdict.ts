// Whether graphql-js would run a request.

import {
  __Directive,
  assertScalarType,
  buildSchema,
  type DocumentNode,
  getOperationAST,
  getVariableValues,
  GraphQLBoolean,
  GraphQLError,
  GraphQLNonNull,
  type GraphQLSchema,
  introspectionTypes,
  isObjectType,
  Kind,
  MaxIntrospectionDepthRule,
  type OperationDefinitionNode,
  OperationTypeNode,
  parse,
  specifiedRules,
  validate,
  valueFromASTUntyped,
} from "graphql";

import { isObject, type Request, Undecided } from "./request.js";
import { nodesOf } from "./syntax.js";

export interface Accepted {
  isValid: true;
  document: DocumentNode;
  operation: OperationDefinitionNode;
  variables: Record<string, unknown>;
}

export interface Refused {
  isValid: false;
  /** The fault is in the document's text, and not in the variables or the choice of operation. */
  isInDocument: boolean;
  reason: string;
}

// That limit is no rule of the specification.
const RULES = specifiedRules.filter((rule) => rule !== MaxIntrospectionDepthRule);
const PLAIN_TIME = /^2\d{3}-(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])T[01]\d:[0-5]\d:[0-5]\d(\.\d{1,6})?(Z|\+0\d:00)$/;

/** The schema, with our scalars taught what they take. */
export function referenceSchema(definitions: string): GraphQLSchema {
  const schema = buildSchema(definitions);
  const teach = (name: string, takes: (value: unknown) => boolean) => {
    const scalar = assertScalarType(schema.getType(name));
    scalar.parseValue = (value) => {
      if (!takes(value)) throw new GraphQLError(`${name} cannot be ${JSON.stringify(value)}`);
      return value;
    };
    scalar.parseLiteral = (node, variables) => {
      if (node.kind === Kind.FLOAT || node.kind === Kind.ENUM)
        throw new GraphQLError(`${name} cannot be ${node.value}`);
      return scalar.parseValue(valueFromASTUntyped(node, variables));
    };
  };
  teach("SafeInt", Number.isInteger);
  teach("JSONObject", isObject);
  teach("DateTime", (value) => typeof value === "string" && PLAIN_TIME.test(value));
  return schema;
}

/** graphql-js 16 has a few draft fields that the specification lacks, and lets `includeDeprecated` be null. */
export function introspectAsSpecified(): void {
  delete __Directive.getFields().isDeprecated;
  delete __Directive.getFields().deprecationReason;
  for (const field of introspectionTypes.filter(isObjectType).flatMap((type) => Object.values(type.getFields()))) {
    const type = new GraphQLNonNull(GraphQLBoolean);
    field.args = field.name === "directives" ? [] : field.args.map((argument) => ({ ...argument, type }));
  }
}

export function verdictOn(schema: GraphQLSchema, request: Request): Accepted | Refused {
  if (request.query.trim() === "") throw new Undecided("a blank query counts as a missing one");
  let document: DocumentNode;
  try {
    document = parse(request.query);
  } catch (error) {
    return refusal(String(error), true);
  }
  setAsideKnownDifferences(document);
  const [invalid] = validate(schema, document, RULES);
  if (invalid) return refusal(invalid.message, true);

  const operation = getOperationAST(document, request.operationName);
  if (!operation) return refusal("no one operation is chosen", false);
  if (operation.operation === OperationTypeNode.SUBSCRIPTION) throw new Undecided("a subscription needs a socket");
  const { coerced, errors } = getVariableValues(schema, operation.variableDefinitions ?? [], request.variables);
  return coerced
    ? { isValid: true, document, operation, variables: coerced }
    : refusal(String(errors[0]?.message), false);
}

function refusal(reason: string, isInDocument: boolean): Refused {
  if (/DateTime cannot be "[-+]?\d/.test(reason))
    throw new Undecided("the server reads more forms of time than this test");
  return { isValid: false, isInDocument, reason };
}

/** Where graphql-js 16 departs from the specification, a server may follow either. */
function setAsideKnownDifferences(document: DocumentNode): void {
  const nodes = nodesOf(document);
  for (const node of nodes) {
    if (node.kind === Kind.OPERATION_DEFINITION && node.operation === OperationTypeNode.SUBSCRIPTION) {
      const atRoot = node.selectionSet.selections;
      if (atRoot.some((selection) => selection.kind !== Kind.FIELD || selection.directives?.length)) {
        throw new Undecided(
          "graphql-js evaluates directives at a subscription's root, which the specification forbids",
        );
      }
    }
    if (node.kind === Kind.FIELD && node.name.value === "__typename") {
      const key = (node.alias ?? node.name).value;
      const isRival = (other: (typeof nodes)[number]) =>
        other.kind === Kind.FIELD && (other.alias ?? other.name).value === key && other.name.value !== "__typename";
      if (nodes.some(isRival)) throw new Undecided("graphql-js does not compare the shape of __typename");
    }
  }
}
