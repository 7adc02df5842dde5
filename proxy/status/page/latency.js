// How long each model takes at each effort.

import { html } from "./dom.js";
import { wait, whole } from "./format.js";
import { bar, row, section, table } from "./parts.js";

const COLUMNS = [
  ["Model", "name"], ["Effort", "effort"], ["First output", "timing"], ["Whole reply", "timing"],
  ["Output tokens", "number"], ["Reasoning tokens", "number"], ["Requests", "number"],
];

export function latency({ latency: groups }) {
  const longest = Math.max(...groups.map((group) => group.total_ms));
  const timing = (ms) => [wait(ms), bar(ms / longest)];
  const rows = groups.map((group) =>
    row(COLUMNS, {}, [
      html("b", {}, group.model), group.effort ?? "not set", timing(group.first_output_ms), timing(group.total_ms),
      whole(group.output), whole(group.reasoning), whole(group.requests),
    ]));
  return section("latency", "Latency", "Measured medians of recent answers. Each effort served different requests.",
    html("div", { class: "card" }, table(COLUMNS, rows)));
}
