// While the pinned files hang, the bar works and the page says how to serve them. The page loads them in the same way
// from the CDN and from the server, so a proxy that holds back the server's stands in for the CDN.

import { browse, expectAnswer, expectCaller, pasteToken, runTab } from "./browser.js";
import { Proxy } from "./proxy.js";
import { OPERATOR_TOKEN, serve } from "./server.js";

const server = await serve();
const proxy = await Proxy.start();
proxy.upstream = server.url;
proxy.holds = /^\/graphiql\/assets\//;

await browse(async (newPage) => {
  const page = await newPage();
  await page.goto(proxy.url, { waitUntil: "commit" });
  await expectCaller(page, "You are anonymous");
  await pasteToken(page, OPERATOR_TOKEN);
  await expectCaller(page, "You are operator");
  const command = page.getByText(/npm install --prefix assets graphiql@.*\s+inspector serve --graphiql-assets/);
  await command.waitFor();

  proxy.release();
  await command.waitFor({ state: "hidden" });
  await runTab(page, "Welcome");
  await expectAnswer(page, '"login": "operator"');
});
await server.kill();
