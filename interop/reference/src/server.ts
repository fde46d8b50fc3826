// Runs the executable on loopback, on a copy of the first release's data.

import { type ChildProcess, spawn } from "node:child_process";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";

import { type Answer, bodyOf, type Request } from "./request.js";

export const FIXTURE = new URL("../../../tests/releases/1/", import.meta.url);
const OPERATOR_TOKEN = "an-operator-token-for-tests-only";
const FLAGS = [
  "--listen=127.0.0.1:0",
  "--log=off",
  "--data-dir=.",
  "--domain-packs-dir=packs",
  // Work in the background would change the data between two requests that should agree.
  "--prepare-jobs=0",
  "--mirror-interval=1h",
  // Limits are ours alone, so graphql-js cannot judge them.
  "--max-cost=1000000000",
  "--anonymous-write-rate=1000000",
];

const running = new Map<ChildProcess, string>();

function stop(child: ChildProcess, folder: string): void {
  child.kill("SIGKILL");
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  running.delete(child);
}

process.on("exit", () => running.forEach((folder, child) => stop(child, folder)));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

export class Server {
  private constructor(
    private readonly url: string,
    readonly stop: () => void,
  ) {}

  static async start(executable: string): Promise<Server> {
    const folder = mkdtempSync(join(tmpdir(), "inspector-reference-"));
    cpSync(new URL("site", FIXTURE), folder, { recursive: true });
    const child = spawn(resolve(executable), ["serve", ...FLAGS], {
      cwd: folder,
      env: { INSPECTOR_OPERATOR_TOKEN: OPERATOR_TOKEN, AWS_EC2_METADATA_DISABLED: "true" },
      stdio: ["ignore", "pipe", "inherit"],
    });
    running.set(child, folder);
    for await (const line of createInterface(child.stdout)) {
      const url = /http:\S+\/graphql$/.exec(line)?.[0];
      if (!url) continue;
      const server = new Server(url, () => stop(child, folder));
      await server.cancelLeasedRuns();
      return server;
    }
    throw new Error("the server did not start");
  }

  /** The data's leases have run out. A timer would end them, on a server and its twin at different moments. */
  private async cancelLeasedRuns(): Promise<void> {
    const query = "{ runs(filter: { status: LEASED }) { nodes { id } } }";
    const leased = await this.send({ query, variables: {}, isAnonymous: false });
    for (const variables of (leased.data as { runs: { nodes: { id: string }[] } }).runs.nodes) {
      const cancel = "mutation($id: ID!) { runCancel(id: $id) { __typename } }";
      const { errors } = await this.send({ query: cancel, variables, isAnonymous: false });
      if (errors) throw new Error(`a leased run was not cancelled: ${JSON.stringify(errors)}`);
    }
  }

  /** The answer as it was written. */
  async text(request: Request): Promise<string> {
    const headers = new Headers({ "content-type": "application/json", "accept-encoding": "identity" });
    if (!request.isAnonymous) headers.set("authorization", `Bearer ${OPERATOR_TOKEN}`);
    const body = bodyOf(request);
    try {
      return await (await fetch(this.url, { method: "POST", headers, body })).text();
    } catch (cause) {
      throw new Error(`the server did not answer ${body}`, { cause });
    }
  }

  async send(request: Request): Promise<Answer> {
    return JSON.parse(await this.text(request));
  }

  /** It rises by one with each write. */
  async dbSeq(): Promise<number> {
    const answer = await this.send({ query: "{ dbSeq }", variables: {}, isAnonymous: true });
    return (answer.data as { dbSeq: number }).dbSeq;
  }
}
