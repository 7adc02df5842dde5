// Unattended work: names and outcomes. Prompts and results never reach the proxy.

import { html } from "./dom.js";
import { NONE, ago, clock, count, dollars } from "./format.js";
import { aside, row, section, table } from "./parts.js";

const COLUMNS = [["Job", "name"], ["State", "state"], ["When", "number"], ["Spent", "number"]];
const KINDS = { firing: "run", follow_up: "follow-up" };
const STATES = {
  pending: ["Waiting", "idle"], running: ["Running", "up"], done: ["Done", "up"],
  failed: ["Failed", "down"], skipped: ["Skipped", "idle"], cancelled: ["Cancelled", "idle"],
};

function when(job, now) {
  if (job.ended) return ago(now - job.ended);
  if (job.started) return `since ${clock(job.started, now)}`;
  return job.due ? `due ${clock(job.due, now)}` : NONE;
}

function jobRow(job, now) {
  const kind = KINDS[job.kind] ?? job.kind;
  const [state, tone] = STATES[job.state] ?? [job.state, "idle"];
  return row(COLUMNS, { "data-key": job.id }, [
    [html("b", {}, job.name || kind), " ", aside(`${kind} ${job.id}`)],
    html("span", { class: `dot ${tone}` }, state),
    when(job, now),
    job.cost === null ? NONE : dollars(job.cost),
  ]);
}

export function jobs({ jobs: { open, listed } }, now) {
  return section("jobs", "Jobs", [`${count(open, "job")} waiting or running. `, html("code", {}, "tokenweir jobs show ID"), " says more."],
    html("div", { class: "card" }, table(COLUMNS, listed.map((job) => jobRow(job, now)))));
}
