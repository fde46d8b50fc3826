// Headless Chromium, and what a person does on the GraphiQL page.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

import { chromium, type Page } from "playwright-core";

/** Runs `visit`, then fails if a page threw, broke its content security policy or asked for anything off loopback. */
export async function browse(visit: (newPage: () => Promise<Page>) => Promise<void>): Promise<void> {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim(),
    args: ["--disable-gpu", "--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  const faults: string[] = [];
  try {
    const context = await browser.newContext({ viewport: { width: 1280, height: 720 }, colorScheme: "light" });
    context.setDefaultTimeout(60_000);
    context.on("weberror", (error) => {
      // Having shown a refused subscription's list of errors, GraphiQL also throws it.
      if (error.error().message !== "Array(1)") faults.push(error.error().message);
    });
    context.on("console", (message) => {
      if (/Content Security Policy|integrity/i.test(message.text())) faults.push(message.text());
    });
    context.on("request", (request) => {
      if (!/^(data:|http:\/\/127\.0\.0\.1:)/.test(request.url())) faults.push(`asked for ${request.url()}`);
    });
    await visit(() => context.newPage());
  } finally {
    await browser.close();
    assert.deepEqual(faults, []);
  }
}

export async function expectCaller(page: Page, text: string): Promise<void> {
  await page.locator("#who", { hasText: text }).waitFor();
}

export async function pasteToken(page: Page, token: string): Promise<void> {
  await page.getByLabel("Token", { exact: true }).fill(token);
  await page.getByRole("button", { name: "Use token" }).click();
}

export async function runTab(page: Page, name: string): Promise<void> {
  if (!(await page.locator(".graphiql-tab-active").innerText()).includes(name)) {
    await page.locator(".graphiql-tab-button", { hasText: name }).click();
    // GraphiQL stores a tab's text once it has read it. Until then it would send the last tab's operation name.
    await page.waitForFunction((wanted) => localStorage.getItem("graphiql:query")?.includes(wanted), name);
  }
  await page.locator(".graphiql-query-editor .cm-def", { hasText: name }).waitFor();
  await page.locator(".graphiql-execute-button").click();
}

export async function expectAnswer(page: Page, text: string): Promise<void> {
  await page.locator(".result-window", { hasText: text }).waitFor();
}
