// A person signs in from GraphiQL, writes with the cookie, and is still signed in once the server has lost its disk.

import assert from "node:assert/strict";

import { browse, expectAnswer, expectCaller, runTab } from "./browser.js";
import { CLIENT, startProvider } from "./provider.js";
import { scratch, serve } from "./server.js";

const provider = await startProvider();
const flags = [`--bucket=${scratch()}`, "--session-secret=a-session-secret-for-tests-only"];
const variables = {
  OPENID_PROVIDER_URL: provider.issuer,
  OAUTH_CLIENT_ID: CLIENT.client_id,
  OAUTH_CLIENT_SECRET: CLIENT.client_secret,
};
let server = await serve(flags, variables);
provider.register(`${server.url}/api/auth/callback`);

await browse(async (newPage) => {
  const page = await newPage();
  await page.goto(server.url);
  await page.getByRole("link", { name: "Sign in" }).click();
  const callback = page.waitForRequest(/\/api\/auth\/callback/);
  await page.getByRole("button", { name: "Continue as amina" }).click();
  await expectCaller(page, "You are amina (contributor)");
  assert.ok(!(await page.evaluate(() => document.cookie)).includes("inspector_session"), "scripts can read the cookie");
  await runTab(page, "NewToken");
  await expectAnswer(page, '"scope": "READ_ONLY"');

  // A contributor may not follow the log. An anonymous socket would be UNAUTHENTICATED instead.
  await runTab(page, "LiveLog");
  await expectAnswer(page, "FORBIDDEN");

  const replayed = await fetch((await callback).url(), { redirect: "manual" });
  assert.deepEqual([replayed.status, replayed.headers.get("set-cookie")], [400, null]);

  // Cookies ignore ports, so this page of another origin sends ours along.
  const elsewhere = await newPage();
  await elsewhere.goto(`${provider.issuer}/jwks`);
  const logout = elsewhere.waitForResponse(/\/api\/auth\/logout/);
  await elsewhere.setContent(`<form method="post" action="${server.url}/api/auth/logout"><button>Go</button></form>`);
  await elsewhere.getByRole("button", { name: "Go" }).click();
  assert.equal((await logout).status(), 403);
  await page.bringToFront();

  await page.getByRole("button", { name: "End all sessions" }).click();
  await expectCaller(page, "You are anonymous");
  // The provider remembers her, and so asks nothing.
  await page.getByRole("link", { name: "Sign in" }).click();
  await expectCaller(page, "You are amina (contributor)");

  await server.kill();
  server = await serve(flags, variables);
  await page.goto(server.url);
  await expectCaller(page, "You are amina (contributor)");
  await page.getByRole("button", { name: "Sign out" }).click();
  await expectCaller(page, "You are anonymous");
});
await server.kill();
provider.close();
