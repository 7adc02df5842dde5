// Unattended work: names and outcomes. Prompts and results never reach the proxy.

import { html } from "./dom.js";
import { NONE, ago, clock, count, dollars } from "./format.js";
import { aside, fold, row, section, table } from "./parts.js";

const COLUMNS = [["Job", "name"], ["State", "state"], ["When", "number"], ["Spent", "number"]];
const SHOWN = 8; // each of the open jobs, and of those that have ended
const KINDS = { firing: "run", follow_up: "follow-up" };
const STATES = {
  pending: ["Waiting", "idle"], running: ["Running", "up"], done: ["Done", "up"],
  interrupted: ["Interrupted", "caution"], failed: ["Failed", "down"], skipped: ["Skipped", "idle"], cancelled: ["Cancelled", "idle"],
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
    [html("span", { class: `dot ${tone}` }, state), job.state === "interrupted" && aside("The jobs engine is down. ", html("code", {}, "tokenweir jobs list"), " starts it.")],
    when(job, now),
    job.cost === null ? NONE : dollars(job.cost),
  ]);
}

export function jobs({ jobs: { open, listed } }, now) {
  const [waiting, ended] = [listed.filter((job) => !job.ended), listed.filter((job) => job.ended)];
  const shown = [...waiting.slice(0, SHOWN), ...ended.slice(0, SHOWN)];
  const more = [...waiting.slice(SHOWN), ...ended.slice(SHOWN)];
  const list = (members) => table(COLUMNS, members.map((job) => jobRow(job, now)));
  const summary = [`${count(open, "job")} waiting or running. `, html("code", {}, "tokenweir jobs show ID"), " says more."];
  return section("jobs", "Jobs", summary,
    html("div", { class: "card" }, list(shown), more.length > 0 && fold("more-jobs", count(more.length, "more job"), list(more))));
}
