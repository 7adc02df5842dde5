// An open session: its chart, the request under the cursor, and what happened along the way.

import { chart } from "./chart.js";
import { html } from "./dom.js";
import { wait, whole } from "./format.js";
import { MARKS, timeline } from "./marks.js";
import { aside, fold } from "./parts.js";

const [SHOWN_EVENTS, SHOWN_PLACES] = [12, 10];
const SERIES = [["original", "tokens_before", "est."], ["sent", "tokens_after", "est."], ["cached", "cached", "measured"]];

const kindOf = (kind) => html("span", { class: `mark ${kind}` }, `${MARKS[kind]?.symbol ?? ""} ${MARKS[kind]?.name ?? kind}`);

/** Marks that say the same share a line. */
function event(alike) {
  const { kind, text } = alike[0];
  const places = [...new Set(alike.map(({ where }) => where))];
  const where = places.slice(0, SHOWN_PLACES).join(" ") + (places.length > SHOWN_PLACES ? ` and ${places.length - SHOWN_PLACES} more` : "");
  return html("li", { class: alike.some(({ current }) => current) && "current" },
    kindOf(kind), html("span", {}, text, " ", html("span", { class: "where" }, where)));
}

function events(marks) {
  const lines = [...Map.groupBy(marks, ({ kind, text }) => `${kind} ${text}`).values()];
  const list = (some) => html("ol", { class: "events" }, some.map(event));
  const earlier = lines.slice(0, -SHOWN_EVENTS);
  const kinds = Object.keys(MARKS).filter((kind) => marks.some((mark) => mark.kind === kind));
  return html("div", { class: "happened" },
    html("div", {}, earlier.length > 0 && fold("events", `${whole(earlier.length)} earlier`, list(earlier)), list(lines.slice(-SHOWN_EVENTS))),
    html("div", { class: "meanings" }, kinds.map((kind) => aside(kindOf(kind), " ", MARKS[kind].meaning))));
}

function plot(points, cursor, width) {
  const point = points[cursor];
  const facts = [point.route, point.role, point.effort && `effort ${point.effort}`, `first output in ${wait(point.first_output_ms)}`];
  const description = `Request ${cursor + 1}: ${SERIES.map(([name, key]) => `${whole(point[key])} ${name}`).join(", ")}`;
  return html("div", {},
    html("div", { class: "readout" },
      html("p", {}, html("b", {}, `Request ${cursor + 1}`), aside(facts.filter(Boolean).join(" · "))),
      SERIES.map(([name, key, basis]) => html("p", { class: `key ${name}` }, html("b", {}, whole(point[key])), aside(`tokens ${name} (${basis})`)))),
    chart(points, { width, cursor, description }));
}

export function story({ attempts, cursor: chosen, width }) {
  if (!attempts) return aside("Loading…");
  if (!attempts.length) return aside("Its requests have been rolled up into the totals.");
  const { points, unanswered } = timeline(attempts);
  const cursor = Math.max(0, Math.min(chosen ?? Infinity, points.length - 1));
  const marks = [
    ...points.flatMap((point, n) => point.marks.map((mark) => ({ ...mark, where: `#${n + 1}`, current: n === cursor }))),
    ...unanswered.map((mark) => ({ ...mark, where: points.length ? `after #${points.length}` : "" })),
  ];
  return [points.length ? plot(points, cursor, width) : aside("No request to chart has been answered."), events(marks)];
}
