// What is sent to a server, and what comes back.

export type Path = readonly (string | number)[];

export interface Request {
  query: string;
  variables: Record<string, unknown>;
  operationName?: string | undefined;
  isAnonymous: boolean;
  /** Spells whole numbers in variables as `1.0`, as some clients do. JSON gives both spellings one meaning. */
  hasDecimalPoints?: boolean;
}

export interface AnswerError {
  message: string;
  path?: Path | undefined;
  locations?: readonly { line: number; column: number }[] | undefined;
  extensions?: Record<string, unknown> | undefined;
}

export interface Answer {
  data?: unknown;
  errors?: readonly AnswerError[];
}

/** A way in which the server is wrong. Shrinking keeps the kind, and lets the detail change. */
export interface Fault {
  kind: string;
  detail: string;
}

/** Thrown for a request that has no one right answer, so that it counts for neither side. */
export class Undecided extends Error {}

const STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|[-+.\de]+/g;

export function bodyOf({ query, variables, operationName, hasDecimalPoints }: Request): string {
  const body = JSON.stringify({ query, variables, operationName });
  if (!hasDecimalPoints) return body;
  return body.replace(STRING_OR_NUMBER, (token) => (/^-?\d+$/.test(token) ? `${token}.0` : token));
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
