// Puts one request to the server and to graphql-js.
//
// A mutation cannot be asked twice. So a twin of the server, which starts from the same data and has had the same
// writes, is sent the plain form of each. The two make their own ids and times, so new text is not compared there.

import { type GraphQLSchema, OperationTypeNode } from "graphql";

import { dataFault, errorsFault, nulledBy, refusalFault, repeatedKeyFault } from "./compare.js";
import { PlainRequest } from "./plain.js";
import { replay } from "./replay.js";
import { type Answer, type Fault, isObject, type Request, Undecided } from "./request.js";
import type { Samples } from "./samples.js";
import { Server } from "./server.js";
import { TEXTS } from "./values.js";
import { type Accepted, verdictOn } from "./verdict.js";

/** What a run must have met for its silence to mean anything. */
export const SIGHTS = [
  "invalid documents",
  "invalid variables or operation names",
  "queries",
  "mutations",
  "mutations with a payload",
  "answers with errors",
  "nulls that spread",
] as const;

/** Compressed sizes, which depend on the ids and times in the data. */
const DIFFER_IN_THE_TWIN = ["BackupObject.sizeBytes"];

export class Judge {
  readonly seen = new Map<string, number>();

  private constructor(
    private readonly executable: string,
    private readonly schema: GraphQLSchema,
    private readonly samples: Samples,
    public server: Server,
    private twin: Server,
  ) {}

  static async start(executable: string, schema: GraphQLSchema, samples: Samples): Promise<Judge> {
    const [server, twin] = await Promise.all([Server.start(executable), Server.start(executable)]);
    return new Judge(executable, schema, samples, server, twin);
  }

  stop(): void {
    this.server.stop();
    this.twin.stop();
  }

  private note(sight: (typeof SIGHTS)[number] | "mutations with a forbidden null" | `set aside: ${string}`): void {
    this.seen.set(sight, (this.seen.get(sight) ?? 0) + 1);
  }

  async faultIn(request: Request): Promise<Fault | undefined> {
    const mayWrite = request.query.includes("mutation");
    const lead = async () => (mayWrite ? (await this.server.dbSeq()) - (await this.twin.dbSeq()) : 0);
    const leadBefore = await lead();
    let fault: Fault | undefined;
    let isDecided = true;
    try {
      fault = await this.compare(request);
    } catch (error) {
      if (!(error instanceof Undecided)) throw error;
      this.note(`set aside: ${error.message}`);
      isDecided = false;
    }
    const extraWrites = (await lead()) - leadBefore;
    if (extraWrites === 0) return fault;

    // The two no longer hold the same data.
    this.stop();
    [this.server, this.twin] = await Promise.all([Server.start(this.executable), Server.start(this.executable)]);
    if (!isDecided) return undefined;
    return (
      fault ?? { kind: "the number of writes differs", detail: `the server made ${extraWrites} more than it should` }
    );
  }

  private async compare(request: Request): Promise<Fault | undefined> {
    const verdict = verdictOn(this.schema, request);
    if (verdict.isValid) return this.compareExecution(request, verdict);
    this.note(verdict.isInDocument ? "invalid documents" : "invalid variables or operation names");
    return refusalFault(request, verdict, await this.server.send(request));
  }

  private async compareExecution(request: Request, verdict: Accepted): Promise<Fault | undefined> {
    const isMutation = verdict.operation.operation === OperationTypeNode.MUTATION;
    const restated = new PlainRequest(this.schema, verdict, request.isAnonymous);
    if (isMutation && restated.failedKeys.size > 0) {
      // graphql-js would run the other fields. The server departs from it on purpose, so that nothing is half done.
      this.note("mutations with a forbidden null");
      const reason = "a variable is null where null is forbidden, for which the whole mutation should be refused";
      return refusalFault(request, { isValid: false, isInDocument: true, reason }, await this.server.send(request));
    }
    const text = await this.server.text(request);
    const actual: Answer = JSON.parse(text);
    if (!("data" in actual)) return refused("a valid request was refused", actual);
    const plain = await (isMutation ? this.twin : this.server).send(restated.request);
    if (!("data" in plain)) return refused(`the plain form of a request was refused`, plain);

    const isKnownText = (value: string) =>
      this.samples.has(value) || TEXTS.includes(value) || value.startsWith("new_name_");
    const canBeForetold = (value: unknown, field: string) =>
      !isMutation ||
      typeof value === "boolean" ||
      (Number.isInteger(value) && !DIFFER_IN_THE_TWIN.includes(field)) ||
      (typeof value === "string" && isKnownText(value));
    const expected = replay(this.schema, request, verdict, plain, canBeForetold);

    this.note(isMutation ? "mutations" : "queries");
    if (isMutation && Object.values(expected.data ?? {}).some(isObject)) this.note("mutations with a payload");
    if (expected.errors) this.note("answers with errors");
    if (expected.errors?.some((error) => nulledBy(error, expected.data).length < (error.path?.length ?? 0))) {
      this.note("nulls that spread");
    }
    return (
      repeatedKeyFault(text) ??
      dataFault(expected.data, actual.data) ??
      errorsFault(request, expected, plain, restated.failedKeys, actual)
    );
  }
}

function refused(kind: string, answer: Answer): Fault {
  const limit = answer.errors?.[0]?.extensions?.limit;
  if (limit) throw new Undecided(`over ${limit}`);
  return { kind, detail: JSON.stringify(answer).slice(0, 400) };
}
