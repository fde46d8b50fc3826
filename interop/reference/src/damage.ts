// Small changes to a valid request. Many make it invalid and some do not; graphql-js says which.

import { type ASTNode, type GraphQLSchema, isSelectionNode, isTypeNode, isValueNode, Kind } from "graphql";

import type { Random } from "./random.js";
import { isObject, type Request } from "./request.js";
import { nodesOf, replaced, textOf, tokensOf, tryParse } from "./syntax.js";

const LITERALS = [
  ["null", "true", "1", "-0", "1.0", "1e2", "2147483648", '"text"', '"SLUG"', "SLUG", "$unknown"],
  ["[]", "[null]", "[[1]]", "{}", "{unknown: 1}", "{a: 1, a: 2}"],
].flat();
const JSON_VALUES = [null, true, 1, 1.5, 2 ** 31, "text", "1", "true", [], [null], [[1]], {}, { unknown: 1 }];
const DIRECTIVES = [
  ["@unknown", "@skip", "@deprecated", "@skip(if: true)", "@include(if: false)", "@include(if: 1)"],
  ["@skip(if: false) @skip(if: false)", "@skip(if: true, unless: true)", "@include(if: null)"],
].flat();
const DEFINITIONS = [
  ["{ __typename }", "query A { __typename }", "query C { __typename }", "query C($unused: Int) { __typename }"],
  ["fragment Unused on Query { __typename }", "fragment Loop on Query { ...Loop }", "type Extra { a: Int }"],
  ["extend type Query { a: Int }", "subscription C { __typename }", "query C() { __typename }"],
].flat();
const DEBRIS = [
  "{}()[]:!$@=|&\"'\\.-?;%\u0000\u00a0\u2028é".split(""),
  ["...", "..", '"""', "on", "01", "1.", ".5", "1e", "0x1", "1a", '"\\x"', '"\\u12"', '"\\uD800"', '"\\u{110000}"'],
].flat();
const IGNORED = [" ", ",", "\t", "\n", "\r", "\r\n", "\ufeff", ' # a "comment" {\n', "#é😀\r"];

/** Changes how a document is spaced, and nothing that it means. */
export function respace(request: Request, random: Random): Request {
  const spaced = tokensOf(request.query).map((token) => (random.percent(15) ? token + random.pick(IGNORED) : token));
  return { ...request, query: spaced.join("") };
}

export function damage(request: Request, schema: GraphQLSchema, random: Random): Request {
  const roll = random.below(100);
  if (roll < 4) return { ...request, operationName: random.pick([undefined, "A", "B", "Unknown"]) };
  if (roll < 20 && Object.keys(request.variables).length > 0) {
    return { ...request, variables: damageEntry(request.variables, random) };
  }
  const document = tryParse(request.query);
  const query =
    document && roll < 82 ? damageNode(nodesOf(document), schema, random) : damageText(request.query, random);
  return { ...request, query };
}

function damageEntry(object: Record<string, unknown>, random: Random): Record<string, unknown> {
  const key = random.pick(["unknown", ...Object.keys(object), ...Object.keys(object)]);
  const { [key]: value, ...others } = object;
  if (isObject(value) && random.percent(70)) return { ...object, [key]: damageEntry(value, random) };
  return random.percent(25) ? others : { ...object, [key]: random.pick<unknown>([...JSON_VALUES, [value]]) };
}

function damageText(text: string, random: Random): string {
  const pieces = random.percent(70) ? tokensOf(text) : [...text];
  const at = random.below(pieces.length + 1);
  if (random.percent(10)) return pieces.slice(0, at).join("");
  pieces.splice(at, random.below(2), random.percent(70) ? random.pick(DEBRIS) : "");
  return pieces.join("");
}

/** The kinds of node that a change applies to, and the text that it puts in the place of one. */
type Change = [applies: (node: ASTNode) => boolean, rewrite: (text: string, node: ASTNode) => string];

function damageNode(nodes: ASTNode[], schema: GraphQLSchema, random: Random): string {
  const is =
    (...kinds: Kind[]) =>
    (node: ASTNode) =>
      kinds.includes(node.kind);
  const another = (node: ASTNode) => textOf(random.pick(nodes.filter(is(node.kind))));
  const anyKey = () =>
    random.pick(nodes.flatMap((node) => (node.kind === Kind.FIELD ? [node.alias ?? node.name] : []))).value;
  const anyType = () => random.pick([...Object.keys(schema.getTypeMap()), "Unknown"]);
  const isListed = is(Kind.FIELD, Kind.ARGUMENT, Kind.OBJECT_FIELD, Kind.VARIABLE_DEFINITION, Kind.FRAGMENT_DEFINITION);
  const isNamed = is(Kind.ARGUMENT, Kind.OBJECT_FIELD);
  const withoutAlias = (text: string) => text.replace(/^\w+: /, "");

  const changes: Change[] = [
    [isListed, () => ""],
    [isListed, (text) => `${text} ${text}`],
    [isListed, (_, node) => another(node)],
    [isNamed, () => ""],
    [isNamed, (text) => `${text}, ${text}`],
    [is(Kind.OBJECT_FIELD), (text) => `${text}, ${text.replace(/:.*/s, ": null")}`],
    [is(Kind.NAME), (_, node) => random.pick([another(node), "unknown", "on", "null", "__unknown"])],
    [isValueNode, () => random.pick(LITERALS)],
    [isValueNode, (text) => `[${text}]`],
    [is(Kind.VARIABLE), (_, node) => another(node)],
    [isTypeNode, (text) => random.pick([`${text}!`, `[${text}]`, text.replace("!", ""), "Int", "String", anyType()])],
    [is(Kind.VARIABLE_DEFINITION), (text) => `${text.replace(/ = .*/s, "")} = ${random.pick(LITERALS)}`],
    [is(Kind.VARIABLE_DEFINITION, Kind.FRAGMENT_SPREAD), (text) => `${text} ${random.pick(DIRECTIVES)}`],
    [is(Kind.SELECTION_SET), (text) => `${random.pick(DIRECTIVES)} ${text}`],
    [is(Kind.SELECTION_SET), () => random.pick(["", "{}"])],
    [is(Kind.FIELD), (text) => `${text} { __typename }`],
    [is(Kind.FIELD), (text) => `${anyKey()}: ${withoutAlias(text)}`],
    // Fields must be able to merge even where one of them is skipped.
    [is(Kind.FIELD), (text) => `${text} ... @skip(if: true) { ${anyKey()}: ${withoutAlias(text)} }`],
    [is(Kind.FIELD), (text) => `${text} ${text.replace(/\(.*?\)/s, "")}`],
    [isSelectionNode, (text) => `... on ${anyType()} { ${text} }`],
    [isSelectionNode, (text) => `${text} ...${random.pick(["Unknown", ...fragmentNames(nodes)])}`],
    [is(Kind.DOCUMENT), (text) => `${text} ${random.pick(DEFINITIONS)}`],
  ];
  const [applies, rewrite] = random.pick(changes.filter(([test]) => nodes.some(test)));
  const node = random.pick(nodes.filter(applies));
  return replaced(node, rewrite(textOf(node), node));
}

function fragmentNames(nodes: ASTNode[]): string[] {
  return nodes.flatMap((node) => (node.kind === Kind.FRAGMENT_DEFINITION ? [node.name.value] : []));
}
