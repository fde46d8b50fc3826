// LiveLog keeps every row: those that arrive together, and those written while it could not reach the server.

import assert from "node:assert/strict";

import type { Page } from "playwright-core";

import { addTab, answerText, browse, expectAnswer, expectCaller, expectNotice, openConsole, pasteToken, runTab } from "./browser.js";
import { Proxy } from "./proxy.js";
import { addReciters, call, newToken, OPERATOR_TOKEN, scratch, serve } from "./server.js";

const LOST = "The connection to the server was lost.";

const flags = [`--bucket=${scratch()}`];
const proxy = await Proxy.start();
let server = await serve(flags);
proxy.upstream = server.url;

const ADD_AMINA = 'mutation { added: userAdd(input: { subject: "id-amina", login: "amina" }) { user { id } } }';
const amina = (await call<{ added: { user: { id: string } } }>(server.url, ADD_AMINA)).added.user.id;

async function postCard(name: string): Promise<void> {
  const input = `{ userId: "${amina}", event: "test", sourceKey: "${name}", title: "for ${name}" }`;
  await call(server.url, `mutation { notificationPost(input: ${input}) { __typename } }`);
}

/** The row and the card are written before any window can connect again. */
async function restartAndAdd(slug: string, whileDown: () => Promise<void>): Promise<void> {
  proxy.upstream = undefined;
  await server.kill();
  await whileDown();
  server = await serve(flags);
  await addReciters(server.url, slug);
  await postCard(slug);
  proxy.upstream = server.url;
}

async function expectRows(page: Page, newestFirst: string[]): Promise<void> {
  await expectAnswer(page, `for ${newestFirst[0]}`);
  const shown = await answerText(page);
  assert.deepEqual([...shown.matchAll(/"for (\w+)"/g)].map((row) => row[1]), newestFirst);
  assert.doesNotMatch(shown, /consoleSeq/);
}

await addReciters(server.url, "earlier");
await postCard("earlier");
await browse(async (newPage) => {
  const page = await openConsole(newPage, proxy.url, OPERATOR_TOKEN);
  await runTab(page, "LiveLog");
  await expectAnswer(page, "Listening");

  // This one starts from a place of its own, and does not select `seq`.
  const replay = await openConsole(newPage, proxy.url, OPERATOR_TOKEN);
  await addTab(replay, "Replay", "subscription Replay($from: SafeInt = 0) { row: transitionAdded(afterSeq: $from) { reason } }");
  await runTab(replay, "Replay");
  await expectRows(replay, ["earlier"]);

  // Cards are counted apart from the log.
  const inbox = await openConsole(newPage, proxy.url);
  await pasteToken(inbox, (await newToken(server.url, `userId: "${amina}"`)).secret);
  await expectCaller(inbox, "You are amina");
  await addTab(inbox, "Cards", "subscription Cards { notificationAdded { title } }");
  await runTab(inbox, "Cards");
  await expectAnswer(inbox, "Listening");

  await restartAndAdd("first", () => expectAnswer(page, LOST));
  await expectRows(page, ["first"]);
  await expectRows(inbox, ["first"]);

  await addReciters(server.url, "second", "third");
  await expectRows(page, ["third", "second", "first"]);

  const idle = await openConsole(newPage, proxy.url);
  await restartAndAdd("fourth", async () => {
    await runTab(idle, "Welcome");
    await expectAnswer(idle, LOST);
    assert.deepEqual(JSON.parse(await answerText(idle)), { errors: [{ message: LOST }] });
    await expectNotice(idle, LOST);
    // GraphiQL's own client gives up after five attempts.
    for (let attempt = 0; attempt < 6; attempt++) await page.waitForEvent("websocket");
  });
  await expectRows(page, ["fourth", "third", "second", "first"]);
  await expectRows(replay, ["fourth", "third", "second", "first", "earlier"]);
  await idle.locator("#connection").waitFor({ state: "hidden" });
});
await server.kill();
