// What was saved. Estimates and providers' own figures never share a card.

import { html } from "./dom.js";
import { NONE, compact, count, dollars, percent, price } from "./format.js";
import { aside, figure, section } from "./parts.js";

const card = (title, basis, ...content) =>
  html("div", { class: `card ${basis}`, "data-key": title },
    html("h3", {}, title, html("span", { class: `tag ${basis}` }, basis)), content);

const LEVERS = { results: "tool results", steps: "folded steps", reasoning: "reasoning", attachments: "attachments", tools: "tool definitions" };

function byLever(removed) {
  const used = Object.entries(removed).filter(([, tokens]) => tokens > 0);
  if (!used.length) return "";
  return ` Tokens by kind: ${used.map(([lever, tokens]) => `${compact(tokens)} of ${LEVERS[lever]}`).join(", ")}.`;
}

function madeUpFor({ recalls, rereads, failed_edits: failedEdits }) {
  const calls = recalls + rereads + failedEdits;
  return calls > 0 && figure(compact(calls), `${calls === 1 ? "call" : "calls"} made up for a cut`,
    `${count(recalls, "recall")}, ${count(rereads, "re-read")} and ${count(failedEdits, "failed edit")}. A step that did nothing else is charged against the saving.`);
}

/** How the tokens not sent become the saving. */
function worth({ tokens_not_sent: notSent, tokens_saved: tokens, tokens_rewritten: rewritten }) {
  const outlook = tokens < 0 ? " So far that has cost more than pruning saved." : "";
  return `The ${compact(notSent)} tokens not sent count at the price of a cache read, where they would have been one. ` +
    `Take off the ${compact(rewritten)} tokens that lost their cache to cuts and were paid for again, and any recalls: ` +
    `that leaves the price of ${compact(tokens)} uncached input tokens.${outlook}`;
}

function pruning(estimated, misses) {
  const { tokens_not_sent: notSent, tokens_before: before, tokens_saved: tokens, cost_saved: cost } = estimated;
  if (!notSent && !tokens) return card("Pruning", "estimate", aside(`Nothing has been cut yet, from ${compact(before)} input tokens.`));
  return card("Pruning", "estimate",
    figure(compact(notSent), "tokens not sent", `${percent(before ? notSent / before : 0)} of ${compact(before)} input tokens.${byLever(estimated.tokens_removed_by_lever)}`),
    figure(compact(tokens), "full-price tokens saved, net of lost cache", worth(estimated), tokens < 0 && "negative"),
    cost !== 0 && figure(dollars(cost), "saved on paid routes", "Their share of those tokens, at each route's input price.", cost < 0 && "negative"),
    madeUpFor(misses));
}

function watching({ requests, tokens_before: before, tokens_not_sent: notSent, tokens_saved: tokens, cost_saved: cost }) {
  return card("Watch mode", "estimate",
    figure(compact(notSent), "tokens could have gone", `${percent(before ? notSent / before : 0)} of ${compact(before)} input tokens, in ${count(requests, "request")} that went unpruned.`),
    figure(cost ? dollars(cost) : compact(tokens), `${cost ? "" : "full-price tokens "}would have been saved`,
      `${cost ? "On paid routes, net" : "Net"} of lost cache, had the model taken the same steps. Set prune.mode to balanced to prune.`,
      (cost || tokens) < 0 && "negative"));
}

function billed({ cache_hit_rate: rate, fresh, cached, written, output, reasoning }) {
  return (rate !== null || output > 0) && card("From providers", "measured",
    figure(percent(rate), "cache hit rate", `${compact(cached)} cached, ${compact(fresh)} fresh and ${compact(written)} written tokens.`),
    figure(compact(output), "output tokens", reasoning > 0 && `${compact(reasoning)} of them reasoning.`));
}

function basis({ profile, paid_twin: twin, cost_if_paid: cost }) {
  return html("li", { "data-key": profile },
    html("span", {}, profile), html("span", {}, twin || cost ? dollars(cost) : NONE),
    aside(twin
      ? `As ${twin.model}: ${price(twin.input)} in, ${price(twin.cache_read)} cached, ${price(twin.output)} out per million.`
      : "No paid twin is known, so its work is not counted."));
}

function ifPaid(total, free) {
  const known = total || free.some((route) => route.paid_twin);
  return card("Free routes", "estimate",
    figure(known ? dollars(total) : NONE, "if you had paid", "The same tokens on the same model with a price."),
    html("ul", { class: "basis" }, free.map(basis)));
}

function keepingWarm({ enabled, saved, would_save: wouldSave }) {
  const line = ({ pings, pings_usd: cost, misses_avoided: pauses, net_usd: net }, name, advice = "") =>
    figure(dollars(net), name, `Net of ${count(pings, "ping")} for ${dollars(cost)}. The cache kept through ${count(pauses, "recent pause")}.${advice}`, net < 0 && "negative");
  const lines = [];
  if (saved.pings) lines.push(line(saved, "saved"));
  if (wouldSave.pings && !enabled) lines.push(line(wouldSave, "would have been saved", " The setting is cache.keep_warm."));
  return lines.length > 0 && card("Keeping the cache warm", "estimate", ...lines);
}

export function savings({ keep_warm: keepWarm, savings: { requests, estimated, reported, misses, watched }, routes }) {
  const free = routes.filter((route) => (route.free && route.answered) || route.cost_if_paid);
  return section("savings", "Savings", `All time, over ${count(requests, "answered request")}.`,
    html("div", { class: "cards" }, pruning(estimated, misses), watched.requests > 0 && watching(watched), keepingWarm(keepWarm),
      billed(reported), free.length > 0 && ifPaid(estimated.cost_if_paid, free)));
}
