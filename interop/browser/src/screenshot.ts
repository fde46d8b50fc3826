// Pictures GraphiQL on the demo site, into the file that the second argument names.

import { browse, expectAnswer, expectCaller, pasteToken, runTab } from "./browser.js";
import { OPERATOR_TOKEN, serve } from "./server.js";

const server = await serve(["--demo"]);
await browse(async (newPage) => {
  const page = await newPage();
  await page.goto(server.url);
  await expectCaller(page, "You are anonymous");
  await pasteToken(page, OPERATOR_TOKEN);
  await expectCaller(page, "You are operator");
  await runTab(page, "Welcome");
  await expectAnswer(page, '"text"');
  await page.mouse.move(0, 0);
  await page.getByText("Inspector", { exact: true }).click();
  await page.screenshot({ path: process.argv[3] });
});
await server.kill();
