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

/** The `data` of a request that must have no errors. */
export async function call<Data>(url: string, query: string, token = OPERATOR_TOKEN): Promise<Data> {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token}` };
  const response = await fetch(`${url}/graphql`, { method: "POST", headers, body: JSON.stringify({ query }) });
  const { data, errors } = (await response.json()) as { data: Data; errors?: unknown };
  if (errors) throw new Error(JSON.stringify(errors));
  return data;
}

/** Adds them in one request. Each is logged with its slug in the reason. */
export async function addReciters(url: string, ...slugs: string[]): Promise<void> {
  const add = (slug: string) => `${slug}: reciterAdd(input: { slug: "${slug}", nameEn: "A" }, reason: "for ${slug}") { __typename }`;
  await call(url, `mutation { ${slugs.map(add).join(" ")} }`);
}

/** `fields` are more of a TokenInput. */
export async function newToken(url: string, fields: string): Promise<{ secret: string; token: { id: string } }> {
  const create = `mutation { made: tokenCreate(input: { name: "Test", ${fields} }) { secret token { id } } }`;
  return (await call<{ made: { secret: string; token: { id: string } } }>(url, create)).made;
}
