// Ways to take a document apart, for damaging it and for shrinking it.

import { type ASTNode, type DocumentNode, parse, print, visit } from "graphql";

const TOKEN = /"""(?:\\"""|[^])*?"""|"(?:[^"\\\n]|\\.)*"|#[^\n\r]*[\n\r]?|\.\.\.|-?\d[\w.+-]*|\w+|\s+|[^]/gu;

/** Splits any text, valid or not, into pieces that join to it again. */
export function tokensOf(text: string): string[] {
  return text.match(TOKEN) ?? [];
}

export function tryParse(text: string): DocumentNode | undefined {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

export function nodesOf(root: ASTNode): ASTNode[] {
  const nodes: ASTNode[] = [];
  visit(root, { enter: (node) => void nodes.push(node) });
  return nodes;
}

/** The node as the document spells it. */
export function textOf(node: ASTNode): string {
  return node.loc ? node.loc.source.body.slice(node.loc.start, node.loc.end) : print(node);
}

/** The node's document, with other text in the node's place. */
export function replaced(node: ASTNode, text: string): string {
  if (!node.loc) throw new Error("the node did not come from a document");
  const { source, start, end } = node.loc;
  return source.body.slice(0, start) + text + source.body.slice(end);
}
