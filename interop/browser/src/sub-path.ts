// Under /inspector/ behind a proxy: the page, sign-in, the socket and media addresses. Then a sign-out that cannot
// reach the server.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { answerText, browse, expectAnswer, expectCaller, expectNotice, openConsole, runTab } from "./browser.js";
import { CLIENT, startProvider } from "./provider.js";
import { Proxy } from "./proxy.js";
import { addReciters, call, OPERATOR_TOKEN, serve } from "./server.js";

const proxy = await Proxy.start("/inspector");
const provider = await startProvider();
provider.register(`${proxy.url}/api/auth/callback`);
const server = await serve([`--public-url=${proxy.url}/`, "--session-secret=a-session-secret-for-tests-only"], {
  OPENID_PROVIDER_URL: provider.issuer,
  OAUTH_CLIENT_ID: CLIENT.client_id,
  OAUTH_CLIENT_SECRET: CLIENT.client_secret,
});
proxy.upstream = server.url;

/** A tenth of a second of a buzz, in 16 bits at 16 kHz. */
function wav(): Uint8Array<ArrayBuffer> {
  const header = "52494646a40c000057415645666d74201000000001000100803e0000007d00000200100064617461800c0000";
  return new Uint8Array([...Buffer.from(header, "hex"), ...Buffer.alloc(3200, "buzzing")]);
}

async function checkMediaAddresses(): Promise<void> {
  const headers = { Authorization: `Bearer ${OPERATOR_TOKEN}` };
  const upload = await fetch(`${proxy.url}/media/uploads/${crypto.randomUUID()}/1.wav`, { method: "PUT", headers, body: wav() });
  assert.ok(upload.ok, await upload.text());
  type Addresses = { audioUrl: string; peaksUrl: string };
  const takeLease = "mutation { runLease { lease { audioUrl peaksUrl } } }";
  let lease: Addresses | null = null;
  for (let attempt = 0; !lease && attempt < 600; attempt++) {
    await sleep(100);
    lease = (await call<{ runLease: { lease: Addresses | null } }>(proxy.url, takeLease)).runLease.lease;
  }
  assert.ok(lease, "the run never became ready");
  const { runs } = await call<{ runs: { nodes: Addresses[] } }>(proxy.url, "{ runs { nodes { audioUrl peaksUrl } } }");
  assert.deepEqual(runs.nodes, [lease]);
  // A worker may go around the proxy.
  for (const base of [proxy.url, server.url]) {
    for (const path of Object.values(lease)) assert.equal((await fetch(new URL(path, base), { headers })).status, 200, path);
  }
}

await checkMediaAddresses();
await browse(async (newPage) => {
  const page = await openConsole(newPage, proxy.url);
  await page.getByRole("link", { name: "Sign in" }).click();
  await page.getByRole("button", { name: "Continue as amina" }).click();
  await expectCaller(page, "You are amina (contributor)");
  assert.equal(page.url(), `${proxy.url}/graphiql`);

  const operator = await openConsole(newPage, proxy.url, OPERATOR_TOKEN);
  await runTab(operator, "LiveLog");
  await expectAnswer(operator, "Listening");
  await addReciters(proxy.url, "proxied");
  await expectAnswer(operator, "for proxied");
  await operator.close();

  await runTab(page, "Welcome");
  await expectAnswer(page, '"login": "amina"');
  proxy.upstream = undefined;
  await page.getByRole("button", { name: "Sign out" }).click();
  await expectCaller(page, "You are anonymous");
  await expectNotice(page, "The connection to the server was lost.");
  assert.doesNotMatch(await answerText(page), /amina/);
  await page.close();

  // The cookie outlived that window, and the next one gets rid of it before it asks anything.
  proxy.upstream = server.url;
  const next = await openConsole(newPage, proxy.url);
  await expectCaller(next, "You are anonymous");
  await runTab(next, "Welcome");
  await expectAnswer(next, '"viewer": null');
});
await server.kill();
provider.close();
