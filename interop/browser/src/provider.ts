// The oidc-provider package on loopback, with a sign-in page of our own: its built-in pages load remote fonts.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

import Provider from "oidc-provider";

export const CLIENT = { client_id: "inspector", client_secret: "a-client-secret-for-tests-only" };
const ACCOUNT = "id-amina";
const CROSS_SITE = { sameSite: "none", secure: true } as const;

/** It listens first and learns of its client later, since each needs the other's address. */
export async function startProvider() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const issuer = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  function register(redirectUri: string): void {
    const provider = new Provider(issuer, {
      clients: [{ ...CLIENT, redirect_uris: [redirectUri] }],
      pkce: { required: () => true },
      claims: { openid: ["sub"], profile: ["preferred_username"] },
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, preferred_username: "amina" }) }),
      jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
      // A frame that comes from another site is not given Lax cookies.
      cookies: { keys: ["a-cookie-key-for-tests-only"], short: CROSS_SITE, long: CROSS_SITE },
      features: { devInteractions: { enabled: false } },
      renderError: (context, error) => void (context.body = error),
    });
    // Such cookies must be Secure, which Chromium allows on loopback without HTTPS.
    Object.defineProperty(provider.app.request, "secure", { value: true });
    const protocol = provider.callback();
    server.on("request", (request, response) => {
      void (request.url?.startsWith("/interaction/") ? interact(provider, request, response) : protocol(request, response));
    });
  }

  return { issuer, register, close: () => void server.close() };
}

async function interact(provider: Provider, request: IncomingMessage, response: ServerResponse): Promise<void> {
  if (request.url?.endsWith("?decline")) {
    await provider.interactionFinished(request, response, { error: "access_denied" });
    return;
  }
  if (request.method === "GET") {
    response.setHeader("Content-Type", "text/html").end('<form method="post"><button>Continue as amina</button> <a href="?decline">Decline</a></form>');
    return;
  }
  const grant = new provider.Grant({ accountId: ACCOUNT, clientId: CLIENT.client_id });
  grant.addOIDCScope("openid profile");
  await provider.interactionFinished(request, response, {
    login: { accountId: ACCOUNT },
    consent: { grantId: await grant.save() },
  });
}
