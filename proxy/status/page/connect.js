// The empty state: how to point OpenCode at this proxy.

import { html } from "./dom.js";
import { aside, section } from "./parts.js";

const ZEN = "opencode";
const USUAL_PORT = "8437";
const TOKEN_HEADER = "x-tokenweir-token";

function config(status) {
  const snippet = structuredClone(status.opencode_config);
  const { options } = snippet.provider[ZEN];
  options.baseURL = location.origin + options.baseURL; // only the browser knows the address from outside
  if (status.needs_token) options.headers = { [TOKEN_HEADER]: "YOUR_TOKEN" };
  return JSON.stringify(snippet, null, 2);
}

const way = (title, code, explanation) =>
  html("div", { class: "way" },
    html("h3", {}, title), html("button", { "data-copy": "", "aria-label": `Copy: ${title}` }, "Copy"),
    html("pre", {}, code), aside(explanation));

export function connect(status) {
  const port = location.port !== USUAL_PORT && location.port;
  const header = status.needs_token ? `, and send the header ${TOKEN_HEADER} with your token` : "";
  return section("connect", "Connect OpenCode", "No requests yet. Savings, sessions and latency appear with the first one.",
    html("div", { class: "card ways" },
      html("div", {},
        way("Try it", port ? `tokenweir run --port ${port}` : "tokenweir run", "Starts OpenCode through the proxy and changes none of its files."),
        way("Keep it", port ? `TOKENWEIR_PORT=${port} tokenweir setup` : "tokenweir setup", "Edits OpenCode's config. Add --undo to put it back."),
        way("Any other client", `${location.origin}/v1`, `Use this as its base URL${header}.`)),
      way("Or edit opencode.json", config(status), "Sends OpenCode Zen through the proxy and starts on auto. If you have chosen a model, leave out model and small_model.")));
}
