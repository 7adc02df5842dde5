// What was spent and saved in the chosen period, by model and by project.

import { html } from "./dom.js";
import { NONE, compact, count, dollars, saved, spent, whole } from "./format.js";
import { aside, figure, fold, row, section, table } from "./parts.js";

const PERIODS = { today: "Today", month: "This month", all: "All time" };
const SHOWN_ROWS = 8;
const NUMBERS = ["Requests", "Tokens not sent (est.)", "Spent", "Saved (est.)"].map((heading) => [heading, "number"]);

const selector = (chosen) =>
  html("div", { class: "periods", role: "group", "aria-label": "Period" },
    Object.entries(PERIODS).map(([period, title]) =>
      html("button", { "data-period": period, "aria-pressed": `${period === chosen}` }, title)));

function spentFigure({ cost, cost_estimated: estimated, unpriced_requests: unpriced, requests }, when) {
  const remarks = [`Over ${count(requests, "request")}.`];
  if (estimated) remarks.push(`${dollars(estimated)} of it is an estimate, where a provider reported nothing.`);
  if (unpriced) remarks.push(`Leaves out ${count(unpriced, "request")} with no known price.`);
  const amount = unpriced && !cost ? "Unknown" : spent({ cost, cost_estimated: estimated });
  return figure(amount, `spent ${when}`, remarks.join(" "));
}

function savedFigure(period, when) {
  const { cost_saved: amount, unpriced_requests: unpriced, tokens_before: before, tokens_after: after } = period;
  return figure(unpriced && !amount ? "Unknown" : saved(period), `saved ${when}`,
    `Pruning left out ${compact(before - after)} tokens, worth ${compact(period.tokens_saved)} full-price tokens. Only those on paid routes save money.`,
    amount < 0 && "negative");
}

function shares(kind, list, hasMoney) {
  const columns = [[kind, "name"], ...(hasMoney ? NUMBERS : NUMBERS.slice(0, 2))];
  const rows = list.map((share) => row(columns, { "data-key": share.id }, [
    share.name ?? aside("No known project"),
    whole(share.requests),
    share.tokens_before === share.tokens_after ? NONE : compact(share.tokens_before - share.tokens_after),
    spent(share),
    html("span", { class: share.cost_saved < 0 && "negative" }, saved(share)),
  ]));
  const rest = rows.slice(SHOWN_ROWS);
  return html("div", { class: "card shares", "data-key": kind },
    table(columns, rows.slice(0, SHOWN_ROWS)), rest.length > 0 && fold("rest", `${rest.length} more`, table(columns, rest)));
}

export function spending(status, chosen) {
  const period = status.spending[chosen];
  const when = chosen === "all" ? "in all" : PERIODS[chosen].toLowerCase();
  const start = period.since && new Date(period.since * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const { all } = status.spending;
  const hasMoney = Boolean(all.cost || all.cost_saved || all.unpriced_requests);
  const remark = hasMoney ? "~ marks an estimate." : "Nothing has cost money.";
  return section("spending", hasMoney ? "Spending" : "Usage", `Since ${start ?? "the ledger began"}. ${remark}`,
    selector(chosen),
    hasMoney && html("div", { class: "cards" },
      [spentFigure, savedFigure].map((make) => html("div", { class: "card" }, make(period, when)))),
    period.by_model.length > 0 && [shares("Model", period.by_model, hasMoney), shares("Project", period.by_project, hasMoney)]);
}
