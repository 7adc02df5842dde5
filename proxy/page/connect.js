// The empty state: how to point OpenCode at this proxy.

import { html } from "./dom.js";
import { aside, section } from "./parts.js";

const ZEN = "opencode";

function config(status) {
  const baseURL = `${location.origin}${status.default_provider === ZEN ? "" : `/${ZEN}`}/v1`;
  const headers = status.needs_token ? { "x-tokenweir-token": "YOUR_TOKEN" } : undefined;
  return JSON.stringify({ provider: { [ZEN]: { options: { baseURL, headers } } } }, null, 2);
}

const way = (title, code, explanation) => html("div", {}, html("h3", {}, title), html("pre", {}, code), aside(explanation));

export const connect = (status) =>
  section("connect", "Connect OpenCode", "No requests yet. Savings, sessions and latency appear with the first one.",
    html("div", { class: "card ways" },
      html("div", {},
        way("Try it", "tokenweir run", "Starts OpenCode through the proxy and changes none of its files."),
        way("Keep it", "tokenweir setup", "Edits OpenCode's config. Add --undo to put it back."),
        way("Any other client", `${location.origin}/v1`, "Use this as its base URL.")),
      way("Or edit opencode.json", config(status), "Sends OpenCode Zen's models through the proxy.")));
