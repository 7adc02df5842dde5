// Routes in fallback order, then those outside it.

import { html } from "./dom.js";
import { NONE, clock, compact, count, countdown, percent, wait, whole } from "./format.js";
import { aside, bar, fold, row, section, table } from "./parts.js";

const COLUMNS = [
  ["Route", "name"], ["State", "state"], ["Requests today", "today"], ["Retention", "retention"],
  ["Success", "number"], ["First output", "number"], ["Action", "action"],
];
const RETENTION = {
  local: "Stays on your own machines",
  "zero-retention": "The provider keeps nothing",
  retained: "The provider keeps prompts, and does not train on them",
  "may-train": "The provider may train on prompts",
  unknown: "The provider's terms are not known",
};
const TROUBLES = {
  no_key: ["No key", "down"], no_quota: ["No quota left", "down"], failing: ["Failing", "caution"], by_name: ["Only by name", "idle"],
};

function state(route, now) {
  if (!route.healthy) {
    return [
      html("span", { class: "dot down" }, `Back in ${countdown(route.until - now)}`),
      aside(`${route.reason}, until ${clock(route.until, now)}`),
    ];
  }
  if (route.state in TROUBLES) {
    const [word, tone] = TROUBLES[route.state];
    return [html("span", { class: `dot ${tone}` }, word), aside(route.state_text.replace(/^.*?: /, ""))];
  }
  return html("span", { class: "dot up" }, route.state === "healthy" ? "Healthy" : "Ready");
}

function today({ requests_today: requests, requests_at_last_limit: limit }) {
  return [whole(requests), limit !== null && [bar(requests / limit), aside(`last limit at ${whole(limit)}`)]];
}

function allowance({ name, unit, limit, remaining, full_at: fullAt }, now) {
  let amount = limit ? `${compact(remaining)} of ${compact(limit)}` : compact(remaining);
  if (unit === "percent") amount = `${percent(remaining / 100)} of`;
  return aside(`${amount} ${name} left${fullAt > now ? `, full in ${countdown(fullAt - now)}` : ""}`);
}

function sharedQuota({ provider, requests_today: requests, requests_at_last_limit: limit }) {
  const last = limit === null ? "No limit has been met yet." : `The last limit came after ${count(limit, "request")}.`;
  return `The free models of ${provider} may share one quota, and have had ${count(requests, "request")} today. ${last}`;
}

function routeRow(route, place, now) {
  const { profile, provider, model } = route;
  const facts = [provider, !profile.endsWith(model) && model, route.free && "free"].filter(Boolean).join(" · ");
  const label = `Reset ${profile}`;
  return row(COLUMNS, { "data-key": profile }, [
    [
      place && html("span", { class: "place" }, place),
      html("b", {}, profile),
      aside(facts),
      route.not_pruned && aside(`Not pruned: ${route.not_pruned}`),
    ],
    [state(route, now), route.quota.map((each) => allowance(each, now))],
    today(route),
    html("span", { class: `tag ${route.retention}`, title: RETENTION[route.retention] }, route.retention),
    route.recent_attempts ? [percent(route.success_rate), aside(`of ${count(route.recent_attempts, "attempt")}`)] : NONE,
    wait(route.first_output_ms),
    !route.healthy && html("button", { "data-reset": profile, "aria-label": label, title: "End its cooldown now" }, "Reset"),
  ]);
}

function groupOf(route) {
  if (route.in_chain) return "chain";
  if (route.requests_today) return "active";
  if (route.held_by_privacy) return "held";
  return route.back_at === null ? "others" : "active";
}

export function routes(status, now) {
  const { chain = [], active = [], held, others } = Object.groupBy(status.routes, groupOf);
  const list = (group) => table(COLUMNS, group.map((route, n) => routeRow(route, route.in_chain && n + 1, now)));
  const order = ["In fallback order for ", html("code", {}, status.chain_for), ". Days start at midnight UTC."];
  return section("routes", "Routes", order,
    html("div", { class: "card", tabindex: -1 },
      chain.length > 0 && list(chain),
      active.length > 0 && html("div", { class: "group" }, html("h3", {}, "Outside this order"), list(active)),
      held && fold("held", `${count(held.length, "route")} held back by privacy`,
        html("p", {}, "To let tokenweir use one, add it to ",
          html("code", {}, "privacy.allow"), " in tokenweir.yml."),
        list(held)),
      others && fold("others", count(others.length, "other route"), list(others))),
    status.shared_quotas.map((shared) => html("small", { class: "footnote" }, sharedQuota(shared))));
}
