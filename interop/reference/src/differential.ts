// Sends random and damaged requests to a server and to graphql-js, and prints each disagreement at its smallest.

import { execFileSync } from "node:child_process";
import { resolve } from "node:path";
import { parseArgs } from "node:util";

import type { GraphQLSchema } from "graphql";

import { damage, respace } from "./damage.js";
import { generate } from "./generate.js";
import { introspectionFaults } from "./introspection.js";
import { Judge, SIGHTS } from "./judge.js";
import { Random } from "./random.js";
import { replayIntrospectionToo } from "./replay.js";
import { bodyOf, type Fault, type Request } from "./request.js";
import { Samples } from "./samples.js";
import { shrink } from "./shrink.js";
import { introspectAsSpecified, referenceSchema } from "./verdict.js";

const USAGE = "usage: node dist/differential.js EXECUTABLE [--seed 1] [--count 1000] [--faults 5]";
/** A run of this many requests meets every one of `SIGHTS`, unless the generator has broken. */
const FULL_RUN = 500;

function requestFor(schema: GraphQLSchema, samples: Samples, random: Random): Request {
  let request = generate(schema, samples, random);
  const damages = random.pick([0, 0, 0, 0, 1, 1, 1, 1, 1, 2]);
  for (let done = 0; done < damages; done++) request = damage(request, schema, random);
  return random.percent(15) ? respace(request, random) : request;
}

function report(title: string, fault: Fault, request?: Request): void {
  console.error(`${title}: ${fault.kind}`);
  if (request) console.error(`${request.isAnonymous ? "Anonymously" : "As the operator"}: ${bodyOf(request)}`);
  console.error(`${fault.detail}\n`);
  process.exitCode = 1;
}

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: {
    seed: { type: "string", default: "1" },
    count: { type: "string", default: "1000" },
    faults: { type: "string", default: "5" },
  },
});
const [executable] = positionals;
const count = Number(values.count);
let faultsLeft = Number(values.faults);
if (executable === undefined || !(count > 0 && faultsLeft > 0)) throw new Error(USAGE);

// A test keeps schema.graphql equal to this. Asking the executable lets any release be judged.
const schema = referenceSchema(execFileSync(resolve(executable), ["schema"], { encoding: "utf8", env: {} }));
const samples = new Samples();
const judge = await Judge.start(executable, schema, samples);

for (const fault of await introspectionFaults(schema, judge.server)) report("The full introspection", fault);
introspectAsSpecified();
replayIntrospectionToo();

for (let number = 1; number <= count && faultsLeft > 0; number++) {
  const request = requestFor(schema, samples, new Random(`${values.seed}/${number}`));
  const fault = await judge.faultIn(request);
  if (!fault) continue;
  const smallest = await shrink(request, fault, (candidate) => judge.faultIn(candidate));
  report(`Seed ${values.seed}, request ${number}`, smallest.fault, smallest.request);
  faultsLeft -= 1;
}
judge.stop();

for (const [sight, times] of [...judge.seen].sort()) console.log(`${times} ${sight}`);
const unseen = SIGHTS.filter((sight) => !judge.seen.has(sight));
if (count >= FULL_RUN && faultsLeft > 0 && unseen.length > 0) {
  report("The run", { kind: "it proves too little", detail: `it met no ${unseen.join(", and no ")}` });
}
