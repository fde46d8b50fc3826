// An admin opens GraphiQL, pastes a token, and runs a query, a mutation and a subscription from the example tabs.

import assert from "node:assert/strict";

import { browse, expectAnswer, expectCaller, pasteToken, runTab } from "./browser.js";
import { OPERATOR_TOKEN, serve } from "./server.js";

const server = await serve();
await browse(async (newPage) => {
  const page = await newPage();
  await page.goto(server.url);
  await expectCaller(page, "You are anonymous");
  assert.equal(await page.getByRole("link", { name: "Sign in" }).count(), 0, "sign-in is offered, yet not set up");
  await page.locator(".graphiql-query-editor .cm-def", { hasText: "Welcome" }).waitFor();
  await page.locator(".result-window .CodeMirror").waitFor();
  await page.keyboard.press("Control+Enter");
  await expectAnswer(page, '"viewer": null');
  await runTab(page, "AddReciter");
  await expectAnswer(page, "UNAUTHENTICATED");
  const setup = await (await fetch(`${server.url}/graphiql/setup.json`)).text();
  assert.doesNotMatch(`${await page.locator("body").innerText()} ${setup}`, /sign(\s|\\n|#)+in\b/i);

  await pasteToken(page, ` Bearer ${OPERATOR_TOKEN} `);
  await expectCaller(page, "You are operator (owner)");
  assert.ok(!(await page.evaluate(() => JSON.stringify(localStorage))).includes(OPERATOR_TOKEN));

  await runTab(page, "LiveLog");
  await expectAnswer(page, "Listening");

  const other = await newPage();
  await other.goto(server.url);
  await expectCaller(other, "You are anonymous");
  await pasteToken(other, OPERATOR_TOKEN);
  await expectCaller(other, "You are operator");
  await runTab(other, "AddReciter");
  await expectAnswer(other, '"slug": "example_reciter"');

  await page.bringToFront();
  await expectAnswer(page, '"event": "catalog.added"');

  await page.getByRole("button", { name: "Show Documentation Explorer" }).click();
  await page.locator(".graphiql-doc-explorer", { hasText: "Mutation" }).waitFor();

  const examples = await page.locator(".graphiql-tab-button").count();
  await page.locator(".graphiql-tab-add").click();
  page.once("dialog", (dialog) => void dialog.accept());
  await page.getByRole("button", { name: "Reset tabs" }).click();
  await page.locator(".graphiql-query-editor .cm-def", { hasText: "Welcome" }).waitFor();
  assert.equal(await page.locator(".graphiql-tab-button").count(), examples);

  await page.getByRole("button", { name: "Sign out" }).click();
  await expectCaller(page, "You are anonymous");
});
await server.kill();
