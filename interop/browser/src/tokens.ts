// The bar tells the truth about a token, and a change of caller leaves nothing of the last one.

import assert from "node:assert/strict";

import { answerText, browse, expectAnswer, expectCaller, expectNotice, openConsole, pasteToken, runTab } from "./browser.js";
import { addReciters, call, newToken, OPERATOR_TOKEN, serve } from "./server.js";

const server = await serve();
const readOnly = await newToken(server.url, "scope: READ_ONLY");

await browse(async (newPage) => {
  const page = await openConsole(newPage, server.url, OPERATOR_TOKEN);

  // A bad token is refused, and the good one stays.
  for (const [token, reason] of [["not-a-token", "It is unknown"], [`“${readOnly.secret}”`, "It holds the character “"]] as const) {
    await pasteToken(page, token);
    await expectNotice(page, `That token was not used. ${reason}`);
    assert.equal(await page.locator("#who").innerText(), "You are operator (owner).");
  }
  await runTab(page, "Welcome");
  await expectAnswer(page, '"login": "operator"');

  // Another token ends the subscription, and clears the answers of every tab.
  const opening = page.waitForEvent("websocket");
  await runTab(page, "LiveLog");
  await expectAnswer(page, "Listening");
  await addReciters(server.url, "private");
  await expectAnswer(page, "for private");
  const closing = (await opening).waitForEvent("close");
  await pasteToken(page, readOnly.secret);
  await expectCaller(page, "You are operator (owner), with a read-only token.");
  await closing;
  assert.equal(await answerText(page), "");
  await page.locator(".graphiql-tab-button", { hasText: "Welcome" }).click();
  await page.locator(".graphiql-query-editor .cm-def", { hasText: "Welcome" }).waitFor();
  assert.equal(await answerText(page), "");

  await call(server.url, `mutation { tokenRevoke(id: "${readOnly.token.id}") { __typename } }`);
  await runTab(page, "Welcome");
  await expectCaller(page, "Your token has expired or been revoked.");
  await page.getByRole("button", { name: "Sign out" }).click();
  await expectCaller(page, "You are anonymous");

  // A token in the Headers pane works and is pointed out, but is never stored.
  await page.getByRole("button", { name: "Headers" }).click();
  await page.locator(".graphiql-editor-tool .graphiql-editor:not(.hidden) .CodeMirror").click();
  await page.keyboard.insertText(JSON.stringify({ Authorization: `Bearer ${OPERATOR_TOKEN}` }));
  await expectNotice(page, "Headers pane");
  await runTab(page, "Welcome");
  await expectAnswer(page, '"login": "operator"');
  assert.ok(!(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).includes(OPERATOR_TOKEN));

  const sentAfterwards: string[] = [];
  page.on("request", (request) => sentAfterwards.push(request.headers().authorization ?? ""));
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByRole("button", { name: "Show History" }).click();
  await page.locator(".graphiql-history-item-label").first().click();
  await runTab(page, "Welcome");
  await expectAnswer(page, '"viewer": null');
  assert.equal(sentAfterwards.join(""), "");
});
await server.kill();
