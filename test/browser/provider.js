// An OpenID provider on loopback, for the browser tests. Its argument is the
// client's redirect URI. It prints its issuer, and ends when its input does.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const resource = "urn:writ";
const scopes = ["approve:refund", "approve:delete", "approve:authority"];
const people = {
  lena: { roles: ["support-lead"], scopes: ["approve:refund"] },
  sam: { roles: ["support-lead"], scopes: [] },
  // Her groups make her token too large for one cookie.
  olga: { roles: ["finance"], scopes, groups: Array.from({ length: 200 }, () => randomUUID()) },
};

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
// Writ is at 127.0.0.1, so a browser takes this for another site.
const issuer = `http://localhost:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [{ client_id: "writ-pages", client_secret: "pages-secret", redirect_uris: [process.argv[2]] }],
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  pkce: { required: () => true },
  ttl: { AccessToken: 3600, Grant: 3600, IdToken: 3600, Interaction: 3600, Session: 3600 },
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  extraTokenClaims: (_, { accountId }) => ({ roles: people[accountId].roles, groups: people[accountId].groups }),
  // The provider's own pages fetch a font from the internet.
  renderError: (ctx, error) => void (ctx.body = error),
  features: {
    devInteractions: { enabled: false },
    resourceIndicators: {
      getResourceServerInfo: () => ({ audience: "writ", scope: scopes.join(" "), accessTokenFormat: "jwt" }),
    },
  },
});

async function logIn(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") {
    response.setHeader("Content-Type", "text/html");
    return response.end('<!doctype html><form method="post"><input id="login" name="login"><button id="log-in">Log in</button></form>');
  }
  const accountId = new URLSearchParams(await text(request)).get("login");
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope("openid");
  for (const scope of scopes) {
    if (people[accountId].scopes.includes(scope)) grant.addResourceScope(resource, scope);
    else grant.rejectResourceScope(resource, scope);
  }
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const serve = provider.callback();
server.on("request", (request, response) => (request.url.startsWith("/interaction/") ? logIn : serve)(request, response));
process.stdin.on("end", () => process.exit()).resume();
console.log(issuer);
