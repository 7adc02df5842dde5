// The pieces that every section is made of.

import { html, svg } from "./dom.js";
import { NONE } from "./format.js";

export const section = (id, title, summary, ...content) =>
  html("section", { id, "data-key": id, "aria-label": title },
    html("div", { class: "heading" }, html("h2", {}, title), html("p", {}, summary)), content);

/** `columns` are [heading, class] pairs. On a narrow screen each cell shows its own heading. */
export const table = (columns, rows) =>
  html("table", {},
    html("thead", {}, html("tr", {}, columns.map(([heading, kind]) => html("th", { scope: "col", class: kind }, heading)))),
    html("tbody", {}, rows));

export const row = (columns, attributes, cells) =>
  html("tr", attributes, columns.map(([heading, kind], n) =>
    html("td", { class: cells[n] === NONE ? `${kind} none` : kind, "data-label": heading }, cells[n])));

export const fold = (key, summary, ...content) =>
  html("details", { "data-key": key }, html("summary", {}, summary), content);

export const aside = (...content) => html("small", {}, content);

export const bar = (share) =>
  svg("svg", { class: "bar", "aria-hidden": "true" },
    svg("rect", { width: `${Math.min(1, Math.max(0, share || 0)) * 100}%`, height: "100%" }));

export const note = (text) => html("p", { class: "note" }, text);

export const figure = (value, name, explanation, tone) =>
  html("div", { class: "figure" }, html("p", {}, html("b", { class: tone }, value), " ", name), aside(explanation));
