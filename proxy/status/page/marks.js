// The things that can happen to a request, and what each means.

export const MARKS = {
  cut: { name: "Cut", symbol: "▼", meaning: "Old output became short stubs. The cache is lost from the first changed one on." },
  failover: { name: "Failover", symbol: "◆", meaning: "Another route took over, with a cache of its own." },
  effort: { name: "Effort", symbol: "●", meaning: "The reasoning effort was set or changed." },
  guard: { name: "Guard", symbol: "■", meaning: "A guard stepped in against a loop or a harmful command." },
  failure: { name: "Failure", symbol: "✕", meaning: "An attempt ended without a whole answer." },
};

const CUT_REASONS = new Map([
  ["cheaper", "cheaper: the saving should outweigh the lost cache"],
  ["over budget", "over budget: the context had to fit"],
]);

function explain({ kind, text }, route) {
  if (kind === "failure") return `${route}: ${text}`;
  return (kind === "cut" && CUT_REASONS.get(text)) || text;
}

/** One point for each answered request. A failed attempt's marks go to the next answer, if one came. */
export function timeline(attempts) {
  const points = [];
  let marks = [];
  for (const attempt of attempts.filter(({ role }) => role !== "title" && role !== "keep_warm")) {
    marks.push(...attempt.marks.map((mark) => ({ kind: mark.kind, text: explain(mark, attempt.route) })));
    if (attempt.outcome === "ok") {
      points.push({ ...attempt, marks });
      marks = [];
    }
  }
  return { points, unanswered: marks };
}
