// Cuts a failing request down for as long as it fails in the same way.

import { type ASTNode, isDefinitionNode, isSelectionNode, Kind } from "graphql";

import type { Fault, Request } from "./request.js";
import { nodesOf, replaced, textOf, tokensOf, tryParse } from "./syntax.js";

const MOST_TRIES = 600;
const REMOVABLE = new Set([Kind.ARGUMENT, Kind.DIRECTIVE, Kind.OBJECT_FIELD, Kind.VARIABLE_DEFINITION]);

/** A cut may leave a variable or a fragment unused, or brackets empty, which would be a fault of another kind. */
function tidied(text: string): string {
  const query = text.replace(/\([\s,]*\)/g, "");
  const document = tryParse(query);
  const isMentionedOnce = (name: string) => tokensOf(query).filter((token) => token === name).length === 1;
  const isUnused = (node: ASTNode) =>
    (node.kind === Kind.VARIABLE_DEFINITION && isMentionedOnce(node.variable.name.value)) ||
    (node.kind === Kind.FRAGMENT_DEFINITION && isMentionedOnce(node.name.value));
  const unused = document && nodesOf(document).find(isUnused);
  return unused ? tidied(replaced(unused, "")) : query;
}

/** Large cuts come first. */
function* shorterQueries(query: string): Generator<string> {
  const document = tryParse(query);
  const nodes = document ? nodesOf(document).sort((a, b) => textOf(b).length - textOf(a).length) : [];
  for (const node of nodes) {
    if (isDefinitionNode(node) || isSelectionNode(node) || REMOVABLE.has(node.kind)) yield tidied(replaced(node, ""));
    if (node.kind === Kind.SELECTION_SET) yield tidied(replaced(node, "{__typename}"));
    if (node.kind === Kind.INLINE_FRAGMENT) yield tidied(replaced(node, textOf(node.selectionSet).slice(1, -1)));
  }
  const tokens = tokensOf(query);
  yield tokens
    .map((token) => (/^[\s,#]/.test(token) ? " " : token))
    .join("")
    .replace(/ +/g, " ")
    .trim();
  for (let size = document ? 1 : tokens.length >> 1; size >= 1; size >>= 1) {
    for (let start = 0; start < tokens.length; start += size) {
      const isNeeded = document && !/^[,#\ufeff]/.test(tokens[start] ?? "");
      if (!isNeeded) yield [...tokens.slice(0, start), ...tokens.slice(start + size)].join("");
    }
  }
}

function* simpler(request: Request): Generator<Request> {
  if (request.hasDecimalPoints) yield { ...request, hasDecimalPoints: false };
  for (const query of shorterQueries(request.query)) {
    if (query.length < request.query.length) yield { ...request, query };
  }
  for (const name of Object.keys(request.variables)) {
    const { [name]: _, ...variables } = request.variables;
    yield { ...request, variables };
  }
  if (request.operationName) yield { ...request, operationName: undefined };
}

export async function shrink(
  request: Request,
  fault: Fault,
  faultIn: (request: Request) => Promise<Fault | undefined>,
): Promise<{ request: Request; fault: Fault }> {
  let smallest = { request, fault };
  let tries = 0;
  for (let hasShrunk = true; hasShrunk;) {
    hasShrunk = false;
    for (const candidate of simpler(smallest.request)) {
      tries += 1;
      if (tries > MOST_TRIES) return smallest;
      const found = await faultIn(candidate);
      if (found?.kind === fault.kind) {
        smallest = { request: candidate, fault: found };
        hasShrunk = true;
        break;
      }
    }
  }
  return smallest;
}
