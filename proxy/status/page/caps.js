// The spending caps, and how much of each is used.

import { html } from "./dom.js";
import { clock, dollars } from "./format.js";
import { aside, bar, note, row, section, table } from "./parts.js";

const COLUMNS = [["Cap", "name"], ["Spent", "timing"], ["Limit", "number"], ["Reserved", "number"], ["Resets", "number"]];

export function caps({ caps: all }, now) {
  const rows = all.map((cap) =>
    row(COLUMNS, {}, [
      [html("b", {}, cap.name), " ", aside(cap.session ?? cap.setting)],
      [dollars(cap.spent), bar(cap.reached ? 1 : cap.spent / cap.limit)],
      dollars(cap.limit),
      dollars(cap.reserved),
      cap.resets_at ? clock(cap.resets_at, now) : "each session",
    ]));
  return section("caps", "Spending caps", "Reserved is the most that requests under way may add.",
    all.map((cap) => cap.warning && note(cap.warning)),
    html("div", { class: "card" }, table(COLUMNS, rows)));
}
