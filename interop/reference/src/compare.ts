// Where the server's answer departs from graphql-js's.

import { fromPlainKey } from "./plain.js";
import { ANY_FLOAT, ANY_VALUE } from "./replay.js";
import { type Answer, type AnswerError, type Fault, isObject, type Path, type Request } from "./request.js";
import type { Refused } from "./verdict.js";

function brief(value: unknown): string {
  return String(JSON.stringify(value)).slice(0, 300);
}

/** Keys must also be in the same order. */
export function dataFault(expected: unknown, actual: unknown, path = "data"): Fault | undefined {
  const fault = (kind: string, wanted: unknown, got: unknown) => ({
    kind,
    detail: `${path} should be ${brief(wanted)}, and is ${brief(got)}`,
  });
  if ((expected === null) !== (actual === null)) return fault("a null is in the wrong place", expected, actual);
  if (expected === ANY_VALUE || expected === ANY_FLOAT || expected === actual) return undefined;
  const areLists = Array.isArray(expected) && Array.isArray(actual) && expected.length === actual.length;
  if (!areLists && !(isObject(expected) && isObject(actual))) return fault("a value differs", expected, actual);
  const keys = Object.keys(expected);
  if (keys.join() !== Object.keys(actual).join()) return fault("keys or their order differ", keys, Object.keys(actual));
  const actualValues = Object.values(actual);
  for (const [index, value] of Object.values(expected).entries()) {
    const inner = dataFault(value, actualValues[index], `${path}.${keys[index]}`);
    if (inner) return inner;
  }
  return undefined;
}

/** Parsing would hide a key that is written twice. */
export function repeatedKeyFault(text: string): Fault | undefined {
  const countKeys = (json: string) => json.match(/"(?:[^"\\]|\\.)*":?/g)?.filter((token) => token.endsWith(":")).length;
  if (countKeys(text) === countKeys(JSON.stringify(JSON.parse(text)))) return undefined;
  return { kind: "a key is written twice", detail: text.slice(0, 300) };
}

function locationFault(request: Request, errors: readonly AnswerError[]): Fault | undefined {
  const lines = request.query.split(/\r\n|\r|\n/).length;
  const isInside = ({ line, column }: { line: number; column: number }) => line >= 1 && line <= lines && column >= 1;
  const unplaced = errors.find(({ locations }) => !locations?.length || !locations.every(isInside));
  return unplaced && { kind: "an error has no place in the document", detail: brief(unplaced) };
}

export function refusalFault(request: Request, verdict: Refused, actual: Answer): Fault | undefined {
  const errors = actual.errors ?? [];
  const detail = `graphql-js says: ${verdict.reason.split("\n")[0]}\nThe server says: ${brief(actual)}`;
  if ("data" in actual || errors.length === 0) return { kind: "an invalid request ran", detail };
  if (errors.some((error) => error.extensions?.code !== "INVALID")) return { kind: "a refusal is not INVALID", detail };
  return verdict.isInDocument ? locationFault(request, errors) : undefined;
}

/** The path of the null that an error left in the data: its own field, or an ancestor. */
export function nulledBy(error: AnswerError, data: unknown): Path {
  const path = error.path ?? [];
  let value = data;
  for (const [index, step] of path.entries()) {
    if (value === null || value === undefined) return path.slice(0, index);
    value = (value as Record<string | number, unknown>)[step];
  }
  return path;
}

/**
 * When several failures null the same ancestor, a server may report any of them. So each null needs an error, and
 * each error must be one that graphql-js or the plain request met.
 */
export function errorsFault(
  request: Request,
  expected: Answer,
  plain: Answer,
  failedKeys: ReadonlySet<string>,
  actual: Answer,
): Fault | undefined {
  const errors = actual.errors ?? [];
  const label = (path: Path | undefined, code: unknown) => `${path?.join(".")} ${code ?? "INVALID"}`;
  const original = (step: string | number) => (typeof step === "string" ? fromPlainKey(step).key : step);
  const possible = new Set([
    ...(expected.errors ?? []).map((error) => label(error.path, error.extensions?.code)),
    ...(plain.errors ?? []).map((error) => label(error.path?.map(original), error.extensions?.code)),
  ]);
  const reported = errors.map((error) => label(error.path, error.extensions?.code ?? "without a code"));
  const detail = `the errors should be among ${brief([...possible])}, and are ${brief(reported)}`;

  const nulls = (answer: Answer) => new Set(answer.errors?.map((error) => nulledBy(error, answer.data).join(".")));
  if ([...nulls(expected)].sort().join() !== [...nulls(actual)].sort().join()) {
    return { kind: "errors do not match the nulls", detail };
  }
  const isPossible = (error: AnswerError, index: number) =>
    possible.has(reported[index] ?? "") ||
    (failedKeys.has(String(error.path?.at(-1))) && error.extensions?.code === "INVALID");
  if (!errors.every(isPossible)) return { kind: "an error has the wrong path or code", detail };
  if (new Set(reported).size < reported.length) return { kind: "an error is reported twice", detail };
  return locationFault(request, errors);
}
