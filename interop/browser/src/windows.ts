// Two windows share their tabs, and neither undoes what the other did.

import assert from "node:assert/strict";

import { addTab, browse, expectAnswer, openConsole, runTab } from "./browser.js";
import { serve } from "./server.js";

const server = await serve();
await browse(async (newPage) => {
  const one = await openConsole(newPage, server.url);
  const other = await openConsole(newPage, server.url);
  const examples = await one.locator(".graphiql-tab-button").allInnerTexts();

  await one.bringToFront();
  await one.locator(".graphiql-tab-button", { hasText: "Reports" }).click();
  await one.locator(".graphiql-tab-active .graphiql-tab-close").click();
  await addTab(one, "Mine", "query Mine { dbSeq }");

  await other.bringToFront();
  await runTab(other, "Search");
  await expectAnswer(other, "totalCount");
  await addTab(other, "Yours", "query Yours { logSeq }");

  await one.reload();
  await runTab(one, "Mine");
  await expectAnswer(one, "dbSeq");
  const expected = [...examples.filter((name) => name !== "Reports"), "Yours", "Mine"];
  assert.deepEqual(await one.locator(".graphiql-tab-button").allInnerTexts(), expected);
});
await server.kill();
