// The one sentence that says whether work can go on, and the requests that could not.

import { html } from "./dom.js";
import { ago, clock, count, countdown } from "./format.js";
import { note } from "./parts.js";

const PASSED_OVER = ["cooldown", "no_key", "no_quota"];
const FRESH_REFUSAL_SECONDS = 600;
const NAMED_OUTAGES = 3;

const isUsable = (route) => !PASSED_OVER.includes(route.state);

function outage({ profile, state, state_text: text, back_at: backAt }, now) {
  if (state === "no_key") return `${profile} has ${text}.`;
  if (state === "no_quota") return `${profile} has no quota left. It is full again at ${clock(backAt, now)}.`;
  return `${profile} is back in ${countdown(backAt - now) || "a moment"}, at ${clock(backAt, now)}.`;
}

export function verdict(status, now) {
  const chain = status.routes.filter((route) => route.in_chain);
  if (!chain.length) {
    return { tone: "down", title: "No route is allowed", detail: "Name a model, or add one to privacy.allow." };
  }
  const usable = chain.filter(isUsable);
  const [serving] = usable;
  if (!serving) {
    const soonest = chain.filter((route) => route.back_at).sort((a, b) => a.back_at - b.back_at).slice(0, 1);
    const keyless = chain.filter((route) => route.state === "no_key").slice(0, NAMED_OUTAGES);
    return { tone: "down", title: "Every route is down", detail: [...soonest, ...keyless].map((route) => outage(route, now)).join(" ") };
  }
  // `auto` ranks again as it goes, so a spent model may have moved down the order or out of it.
  const missed = status.routes.filter((route) => !isUsable(route) && (route === chain[0] || route.requests_today));
  const ready = `${usable.length} of ${count(chain.length, "route")} ready.`;
  const detail = [...missed.slice(0, NAMED_OUTAGES).map((route) => outage(route, now)), ready].join(" ");
  const cap = status.caps.find(({ reached }) => reached);
  if (cap) return { tone: "caution", title: `The ${cap.name} is reached`, detail: "The paid routes that it covers are passed over." };
  if (serving !== chain[0]) return { tone: "caution", title: `Falling back to ${serving.profile}`, detail };
  if (serving.state === "failing") return { tone: "caution", title: `${serving.profile} is failing`, detail };
  if (status.refused.some(({ time }) => now - time < FRESH_REFUSAL_SECONDS)) {
    return { tone: "caution", title: `Ready on ${serving.profile}, but a request got no answer`, detail };
  }
  return { tone: "up", title: `Ready on ${serving.profile}`, detail };
}

export const headline = ({ tone, title, detail }) =>
  html("div", { id: "headline", "data-key": "headline", class: tone }, html("strong", {}, title), html("p", {}, detail));

export const refusals = ({ refused }, now) =>
  html("div", { id: "refused", "data-key": "refused" },
    refused.map(({ session, time, routes }) => note(`No route answered ${session} ${ago(now - time)}. Unavailable then: ${routes.join(", ")}.`)));
