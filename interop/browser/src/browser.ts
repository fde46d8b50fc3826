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
    // HTTPS on loopback has a certificate that the test has just made.
    const context = await browser.newContext({ viewport: { width: 1280, height: 720 }, colorScheme: "light", ignoreHTTPSErrors: true });
    context.setDefaultTimeout(60_000);
    context.on("weberror", (error) => faults.push(error.error().message));
    context.on("console", (message) => {
      if (/Content Security Policy|integrity/i.test(message.text())) faults.push(message.text());
    });
    context.on("request", (request) => {
      if (!/^(data:|https?:\/\/127\.0\.0\.1:)/.test(request.url())) faults.push(`asked for ${request.url()}`);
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

export async function expectNotice(page: Page, text: string): Promise<void> {
  await page.locator(".notice:visible", { hasText: text }).waitFor();
}

/** A new window, once its editor is ready. */
export async function openConsole(newPage: () => Promise<Page>, url: string, token?: string): Promise<Page> {
  const page = await newPage();
  await page.goto(`${url}/`);
  await expectCaller(page, "You are");
  if (token) {
    await pasteToken(page, token);
    await expectCaller(page, "You are operator");
  }
  await page.locator(".graphiql-query-editor .cm-def").waitFor();
  return page;
}

/** GraphiQL reads an editor's text a moment after it changes. Until then it would send the last operation's name. */
async function untilRead(page: Page, name: string): Promise<void> {
  await page.waitForFunction((wanted) => {
    const editor = document.querySelector(".graphiql-query-editor .CodeMirror") as { CodeMirror?: { operationName?: string } } | null;
    return editor?.CodeMirror?.operationName === wanted;
  }, name);
}

export async function runTab(page: Page, name: string): Promise<void> {
  await page.locator(".graphiql-tab-button", { hasText: name }).click();
  await untilRead(page, name);
  await page.locator(".graphiql-execute-button").click();
}

/** `query` is an operation with that name. */
export async function addTab(page: Page, name: string, query: string): Promise<void> {
  await page.locator(".graphiql-tab-add").click();
  await page.locator(".graphiql-query-editor .CodeMirror").click();
  await page.keyboard.press("Control+A");
  await page.keyboard.insertText(query);
  await page.locator(".graphiql-tab-active", { hasText: name }).waitFor();
}

/** All of it, though only the lines in view are in the document. */
export async function answerText(page: Page): Promise<string> {
  const pane = page.locator(".result-window .CodeMirror");
  return pane.evaluate((node) => (node as unknown as { CodeMirror: { getValue(): string } }).CodeMirror.getValue());
}

export async function expectAnswer(page: Page, text: string): Promise<void> {
  await page.locator(".result-window", { hasText: text }).waitFor();
}
