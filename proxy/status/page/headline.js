// The one sentence that says whether work can go on.

import { html } from "./dom.js";
import { clock, count, countdown } from "./format.js";

export function verdict(status, now) {
  const chain = status.routes.filter((route) => route.in_chain);
  const inCooldown = chain.filter((route) => !route.healthy).sort((a, b) => a.until - b.until);
  const serving = chain.find((route) => route.healthy);
  const back = ({ profile, until }) => `${profile} is back in ${countdown(until - now)}, at ${clock(until, now)}.`;
  const ready = `${chain.length - inCooldown.length} of ${count(chain.length, "route")} ready.`;
  if (!chain.length) {
    return { tone: "down", title: "No route is allowed", detail: "Name a model, or add one to privacy.allow." };
  }
  const cap = status.caps?.find(({ reached }) => reached);
  if (serving && cap) {
    return { tone: "caution", title: `The ${cap.name} is reached`, detail: "The paid routes that it covers are passed over." };
  }
  if (!serving) return { tone: "down", title: "Every route is down", detail: back(inCooldown[0]) };
  if (serving === chain[0]) return { tone: "up", title: `Ready on ${serving.profile}`, detail: ready };
  return { tone: "caution", title: `Falling back to ${serving.profile}`, detail: `${back(chain[0])} ${ready}` };
}

export const headline = ({ tone, title, detail }) =>
  html("div", { id: "headline", "data-key": "headline", class: tone }, html("strong", {}, title), html("p", {}, detail));
