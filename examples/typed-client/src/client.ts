import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "graphql-ws";
import WebSocket from "ws";
import type { TypedDocumentString } from "./generated/graphql.js";

const endpoint = `${process.env.INSPECTOR_URL ?? "http://127.0.0.1:8000"}/graphql`;
const token = process.env.INSPECTOR_TOKEN;
if (!token) throw new Error("Set INSPECTOR_TOKEN to the operator's token or a maintainer's.");
const authorization = `Bearer ${token}`;

const MOST_TRIES = 5;

interface Reply<Data> {
  data?: Data | null;
  errors?: readonly { message: string; extensions?: Record<string, unknown> }[];
}

function dataOf<Data>({ data, errors }: Reply<Data>): Data {
  if (data && !errors) return data;
  throw new Error(errors?.map((error) => `${String(error.extensions?.code)}: ${error.message}`).join("\n"));
}

/** Runs a query or a mutation. Every try carries the same key, so a mutation is never applied twice. */
export async function request<Data, Variables>(
  document: TypedDocumentString<Data, Variables>,
  variables: Variables,
): Promise<Data> {
  const headers = { authorization, "content-type": "application/json", "idempotency-key": randomUUID() };
  const body = JSON.stringify({ query: document.toString(), variables });
  for (let tries = 1; ; tries++) {
    const response = await fetch(endpoint, { method: "POST", headers, body });
    const reply = (await response.json()) as Reply<Data>;
    const wait = response.headers.get("retry-after");
    if (wait === null || tries === MOST_TRIES) return dataOf(reply);
    await sleep(1000 * Number(wait));
  }
}

const socket = createClient({
  url: endpoint.replace(/^http/, "ws"),
  webSocketImpl: WebSocket,
  connectionParams: { Authorization: authorization },
});

/** A subscription's events. graphql-ws sends `variables` again when it reconnects, as they are by then. */
export async function* subscribe<Data, Variables extends Record<string, unknown>>(
  document: TypedDocumentString<Data, Variables>,
  variables: Variables,
): AsyncGenerator<Data> {
  for await (const event of socket.iterate<Data>({ query: document.toString(), variables })) yield dataOf(event);
}
