// A person declines, signs in and signs out inside another site's frame, as in a Hugging Face Space.
// The framing page is on plain HTTP and the server behind HTTPS, which makes them two sites on one loopback address.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect, type AddressInfo, type Server } from "node:net";
import { join } from "node:path";
import { createServer as createTlsServer } from "node:tls";

import { browse } from "./browser.js";
import { CLIENT, startProvider } from "./provider.js";
import { scratch, serve } from "./server.js";

async function listen(listener: Server): Promise<string> {
  await once(listener.listen(0, "127.0.0.1"), "listening");
  listener.unref();
  return `127.0.0.1:${(listener.address() as AddressInfo).port}`;
}

const key = join(scratch(), "key.pem");
const request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1", "-keyout", key];
const cert = execFileSync("openssl", request, { stdio: "pipe" });
const front = createTlsServer({ cert, key: readFileSync(key) });
const publicUrl = `https://${await listen(front)}`;
const hub = createServer((_, response) => {
  response.setHeader("Content-Type", "text/html").end(`<iframe src="${publicUrl}" width="1200" height="600"></iframe>`);
});
const hubUrl = `http://${await listen(hub)}`;

const provider = await startProvider();
provider.register(`${publicUrl}/api/auth/callback`);
const flags = [`--public-url=${publicUrl}`, `--frame-ancestor=${hubUrl}`, "--session-secret=a-session-secret-for-tests-only"];
const server = await serve(flags, {
  OPENID_PROVIDER_URL: provider.issuer,
  OAUTH_CLIENT_ID: CLIENT.client_id,
  OAUTH_CLIENT_SECRET: CLIENT.client_secret,
});
front.on("secureConnection", (client) => {
  const upstream = connect(Number(new URL(server.url).port), "127.0.0.1");
  client.on("error", () => upstream.destroy()).pipe(upstream);
  upstream.on("error", () => client.destroy()).pipe(client);
});

await browse(async (newPage) => {
  const page = await newPage();
  await page.goto(hubUrl);
  const frame = page.frameLocator("iframe");
  await frame.getByRole("link", { name: "Sign in" }).click();
  await frame.getByRole("link", { name: "Decline" }).click();
  await frame.getByText("access_denied").waitFor();
  await frame.getByRole("link", { name: "Try again" }).click();
  await frame.getByRole("button", { name: "Continue as amina" }).click();
  await frame.locator("#who", { hasText: "You are amina (contributor)" }).waitFor();

  const cookies = (await page.context().cookies()).filter((cookie) => cookie.name.includes("inspector"));
  const partitioned = cookies.filter((cookie) => cookie.partitionKey).map((cookie) => cookie.name);
  assert.deepEqual(new Set(partitioned), new Set(["__Host-inspector_sign_in", "inspector_session"]));

  await frame.getByRole("button", { name: "Sign out" }).click();
  await frame.locator("#who", { hasText: "You are anonymous" }).waitFor();
});
await server.kill();
provider.close();
