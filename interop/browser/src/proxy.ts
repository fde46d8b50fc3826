// A reverse proxy on loopback. It keeps one address while servers come and go behind it, and answers 502 without one.

import { once } from "node:events";
import { createServer, request as send } from "node:http";
import { connect, type AddressInfo } from "node:net";

export class Proxy {
  /** With the prefix. */
  url = "";
  /** The server's address. */
  upstream: string | undefined;
  /** Requests for such a path wait for `release`. */
  holds: RegExp | undefined;
  #held: (() => void)[] = [];

  /** `prefix` is removed from each path, and nothing is served outside it. */
  static async start(prefix = ""): Promise<Proxy> {
    const proxy = new Proxy();
    const pathOf = (url = "") => (url.startsWith(`${prefix}/`) ? url.slice(prefix.length) : undefined);

    const listener = createServer((request, response) => {
      const path = pathOf(request.url);
      const fail = (status: number) => (response.headersSent ? response.destroy() : response.writeHead(status).end("<h1>Sorry</h1>"));
      const forward = () => {
        if (path === undefined || !proxy.upstream) return void fail(path === undefined ? 404 : 502);
        const onward = send(proxy.upstream + path, { method: request.method, headers: request.headers, agent: false });
        onward.on("response", (answer) => answer.on("error", () => response.destroy()).pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)));
        request.pipe(onward.on("error", () => fail(502)));
      };
      if (proxy.holds?.test(path ?? "")) proxy.#held.push(forward);
      else forward();
    });

    listener.on("upgrade", (request, client) => {
      const path = pathOf(request.url);
      if (path === undefined || !proxy.upstream) return void client.destroy();
      const server = connect(Number(new URL(proxy.upstream).port), "127.0.0.1");
      const headers = Object.entries(request.headers).map(([name, value]) => `${name}: ${String(value)}\r\n`);
      server.write(`GET ${path} HTTP/1.1\r\n${headers.join("")}\r\n`);
      client.on("error", () => server.destroy()).pipe(server);
      server.on("error", () => client.destroy()).pipe(client);
    });

    await once(listener.listen(0, "127.0.0.1").unref(), "listening");
    proxy.url = `http://127.0.0.1:${(listener.address() as AddressInfo).port}${prefix}`;
    return proxy;
  }

  release(): void {
    this.holds = undefined;
    for (const forward of this.#held.splice(0)) forward();
  }
}
