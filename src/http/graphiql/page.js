// The bar that says who is calling, and GraphiQL beneath it.

const { GraphiQL, React, ReactDOM } = globalThis;
const element = (id) => document.getElementById(id);

// Session storage, so that a pasted token goes with its browser tab.
const TOKEN = "inspector:token";

function credentials() {
  const token = sessionStorage.getItem(TOKEN);
  return token ? { Authorization: `Bearer ${token}` } : {};
}

/** The caller, or null if anonymous. Throws what the server said if it refuses them. */
async function viewer() {
  const response = await fetch("/graphql", {
    method: "POST",
    headers: { "Content-Type": "application/json", ...credentials() },
    body: JSON.stringify({ query: "{ viewer { login subject role } }" }),
  });
  const { data, errors } = await response.json();
  if (errors) throw new Error(errors[0].message);
  return data.viewer;
}

async function showCaller(canSignIn) {
  let anonymous = false;
  try {
    const user = await viewer();
    anonymous = !user;
    element("who").textContent = user
      ? `You are ${user.login ?? user.subject} (${user.role.toLowerCase()}).`
      : "You are anonymous, and can read what is public.";
  } catch (error) {
    element("who").textContent = error.message;
  }
  element("sign-in").hidden = !(anonymous && canSignIn);
  element("sign-out").hidden = anonymous;
}

async function start() {
  const setup = await (await fetch("/graphiql/setup.json")).json();
  const root = ReactDOM.createRoot(element("graphiql"));

  // A new fetcher opens a new socket, so subscriptions change hands along with queries.
  async function refresh() {
    const fetcher = GraphiQL.createFetcher({
      url: "/graphql",
      subscriptionUrl: `${location.origin.replace("http", "ws")}/graphql`,
      headers: credentials(),
      wsConnectionParams: credentials(),
      enableIncrementalDelivery: false,
    });
    const defaultTabs = setup.tabs.map((query) => ({ query }));
    root.render(React.createElement(GraphiQL, { fetcher, defaultTabs, defaultEditorToolsVisibility: false }));
    await showCaller(setup.signIn);
  }

  element("token-form").addEventListener("submit", async (event) => {
    event.preventDefault();
    sessionStorage.setItem(TOKEN, element("token").value.trim().replace(/^bearer\s+/i, ""));
    element("token").value = "";
    await refresh();
  });

  // Reloading also ends subscriptions, and clears private answers from the screen.
  element("sign-out").addEventListener("click", async () => {
    sessionStorage.removeItem(TOKEN);
    await fetch("/api/auth/logout", { method: "POST" });
    location.reload();
  });

  element("examples").addEventListener("click", () => {
    if (!confirm("Close your tabs and open the examples again?")) return;
    root.unmount();
    for (const key of ["tabState", "query", "variables"]) localStorage.removeItem(`graphiql:${key}`);
    location.reload();
  });

  await refresh();
}

if (GraphiQL) {
  await start();
} else {
  element("who").textContent = "GraphiQL's scripts did not load. On a closed network, serve them with --graphiql-assets.";
}
