// Runs the executable that the first argument names, on loopback.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const OPERATOR_TOKEN = "an-operator-token-for-tests-only";

export interface Server {
  url: string;
  kill(): Promise<void>;
}

/** An empty folder that goes when this program does. */
export function scratch(): string {
  const folder = mkdtempSync(join(tmpdir(), "inspector-browser-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A server on an empty disk, with nothing of this environment. */
export async function serve(flags: string[] = [], variables: Record<string, string> = {}): Promise<Server> {
  const executable = process.argv[2];
  if (!executable) throw new Error("give the path of the inspector executable");
  const assets = fileURLToPath(new URL("../node_modules", import.meta.url));
  const child = spawn(resolve(executable), ["serve", "--listen=127.0.0.1:0", `--graphiql-assets=${assets}`, ...flags], {
    cwd: scratch(),
    env: { INSPECTOR_OPERATOR_TOKEN: OPERATOR_TOKEN, AWS_EC2_METADATA_DISABLED: "true", ...variables },
    stdio: ["ignore", "pipe", "inherit"],
  });
  process.prependListener("exit", () => child.kill("SIGKILL"));
  const exited = once(child, "exit");
  const kill = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  for await (const line of createInterface(child.stdout)) {
    const url = /(http:\S+)\/graphql$/.exec(line)?.[1];
    if (url) return { url, kill };
  }
  throw new Error("the server did not start");
}
