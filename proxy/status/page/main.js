// Keeps the page in step with the proxy, and with the user.

import * as api from "./api.js";
import { caps } from "./caps.js";
import { pointAt } from "./chart.js";
import { connect } from "./connect.js";
import { html, keepingFocus, update } from "./dom.js";
import { clock } from "./format.js";
import { headline, refusals, verdict } from "./headline.js";
import { jobs } from "./jobs.js";
import { latency } from "./latency.js";
import { note } from "./parts.js";
import { routes } from "./routes.js";
import { savings } from "./savings.js";
import { sessions } from "./sessions.js";
import { spending } from "./spending.js";

const [REFRESH_MS, HIDDEN_REFRESH_MS, TICK_MS, REFUSAL_MS] = [2000, 30_000, 1000, 60_000];
const [STORY_PADDING, NARROWEST_CHART] = [34, 200];
const CURSOR_KEYS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity };

const main = document.querySelector("main");
let status = null;
let receivedAt = 0;
let outage = null;
let refusal = null;
let opened = null; // { id, summary, inFold, attempts, cursor, readFor }
let period = "month";
let nextRefresh;

function render() {
  const state = outage ? html("span", { class: "dot down" }, "Offline") : html("span", { class: "dot up" }, "Live");
  update(document.querySelector("#connection"), [state]);
  const now = status && status.time + (Date.now() - receivedAt) / 1000; // the proxy's clock, not this machine's
  const stale = outage && status ? ` These figures are from ${clock(status.time, now)}.` : "";
  update(document.querySelector("#alerts"), [outage && note(outage + stale), refusal && note(refusal)]);
  main.classList.toggle("stale", Boolean(outage));
  if (!status) return;
  const summary = verdict(status, now);
  const used = status.sessions.length > 0;
  document.title = `${outage ? "Offline" : summary.title} · tokenweir`;
  keepingFocus(() => update(main, [
    headline(summary),
    status.refused.length > 0 && refusals(status, now),
    status.warnings.length > 0 && html("div", { id: "warnings", "data-key": "warnings" }, status.warnings.map(note)),
    !used && !status.refused.length && connect(status),
    routes(status, now),
    status.caps.length > 0 && caps(status, now),
    status.savings.requests > 0 && savings(status),
    used && sessions(status, opened && { ...opened, width: Math.max(NARROWEST_CHART, main.clientWidth - STORY_PADDING) }, now),
    status.jobs && jobs(status, now),
    status.spending.all.requests > 0 && spending(status, period),
    status.latency.length > 0 && latency(status),
  ]));
}

async function readOpened(session) {
  session.summary = status.sessions.find(({ id }) => id === session.id) ?? session.summary;
  const summary = JSON.stringify(session.summary);
  if (summary === session.readFor) return;
  session.attempts = await api.readAttempts(session.id);
  session.readFor = summary;
}

async function refresh() {
  try {
    status = await api.readStatus();
    receivedAt = Date.now();
    if (opened) await readOpened(opened);
    if (outage) refusal = null; // it was about the outage, which is over
    outage = null;
  } catch (error) {
    outage = error.message;
  }
  clearTimeout(nextRefresh);
  nextRefresh = setTimeout(refresh, document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS);
  render();
}

async function reset(button) {
  button.closest(".card").focus({ preventScroll: true }); // the button is about to go
  refusal = await api.reset(button.dataset.reset).then(() => null, (error) => `Nothing was reset. ${error.message}`);
  setTimeout(() => { refusal = null; }, REFUSAL_MS);
  await refresh();
}

/** By selection, since the clipboard API is missing over plain HTTP from another machine. */
function copy(button) {
  getSelection().selectAllChildren(button.parentElement.querySelector("pre"));
  document.execCommand("copy");
}

function toggle(row) {
  const id = row.dataset.session;
  const summary = status.sessions.find((session) => session.id === id);
  opened = opened?.id === id ? null : { id, summary, inFold: Boolean(row.closest("details")) };
  render();
  refresh();
}

function choosePeriod(chosen) {
  period = chosen;
  render();
}

function moveCursor(chart, position) {
  const last = chart.ariaValueMax - 1;
  opened.cursor = position >= last ? null : Math.max(0, position); // at the end, it follows new requests
  render();
}

main.addEventListener("click", ({ target }) => {
  const session = target.closest("[data-session]");
  if (target.matches("[data-reset]")) reset(target);
  else if (target.matches("[data-copy]")) copy(target);
  else if (target.matches("[data-period]")) choosePeriod(target.dataset.period);
  else if (session && (target.matches("button") || getSelection().isCollapsed)) toggle(session);
});

for (const type of ["pointerdown", "pointermove"]) {
  main.addEventListener(type, (event) => {
    const chart = event.target.closest(".chart");
    if (chart) moveCursor(chart, pointAt(chart, event));
  });
}

main.addEventListener("keydown", (event) => {
  if (!event.target.matches(".chart") || !(event.key in CURSOR_KEYS) || event.altKey || event.metaKey) return;
  event.preventDefault();
  moveCursor(event.target, event.target.ariaValueNow - 1 + CURSOR_KEYS[event.key]);
});

addEventListener("resize", render);
document.addEventListener("visibilitychange", refresh);
setInterval(() => document.hidden || render(), TICK_MS);
refresh();
