// Sessions, with subagents under their parents.

import { html } from "./dom.js";
import { NONE, ago, compact, count, dollars, percent, spent, whole } from "./format.js";
import { aside, fold, row, section, table } from "./parts.js";
import { story } from "./story.js";

const SHOWN_FAMILIES = 8;
const COLUMNS = [
  ["Session", "name"], ["Route", "route"], ["Requests", "number"], ["Not sent (est.)", "number"],
  ["Net saved (est.)", "number"], ["Spent", "number"], ["Last active", "number"],
];

/** Lists of [session, depth], a parent first. Sessions that name each other as parents still appear once. */
function families(sessions) {
  const byId = new Map(sessions.map((session) => [session.id, session]));
  const children = Map.groupBy(sessions.toSorted((a, b) => a.started - b.started), (session) => session.parent);
  const placed = new Set();
  const eldest = (session, seen = new Set()) =>
    byId.has(session.parent) && !seen.has(session) ? eldest(byId.get(session.parent), seen.add(session)) : session;
  const descend = (session, depth) => {
    if (placed.has(session)) return [];
    placed.add(session);
    return [[session, depth], ...(children.get(session.id) ?? []).flatMap((child) => descend(child, depth + 1))];
  };
  return sessions.map((session) => descend(eldest(session), 0)).filter((family) => family.length);
}

function sessionRows([session, depth], opened, now) {
  const isOpen = opened?.id === session.id;
  const notSent = session.tokens_before - session.tokens_after;
  const saved = session.cost_saved || session.tokens_saved;
  const summary = row(COLUMNS, { "data-key": session.id, "data-session": session.id, "data-depth": Math.min(depth, 3) }, [
    [
      html("button", { "aria-expanded": `${isOpen}` }, session.id),
      aside(session.project && `${session.project}: `, session.role, session.parent && `, subagent of ${session.parent}`),
    ],
    [session.route, session.failovers > 0 && aside(count(session.failovers, "failover"))],
    whole(session.requests),
    notSent ? [`${compact(notSent)} tokens`, aside(percent(notSent / session.tokens_before))] : NONE,
    saved ? html("span", { class: saved < 0 && "negative" }, session.cost_saved ? dollars(saved) : `${compact(saved)} tokens`) : NONE,
    session.cost || session.unpriced_requests ? spent(session) : NONE,
    ago(now - session.last),
  ]);
  const detail = isOpen && html("td", { colspan: COLUMNS.length }, story(opened));
  return [summary, detail && html("tr", { class: "story", "data-key": `story of ${session.id}` }, detail)];
}

export function sessions(status, opened, now) {
  // The open session stays in view, however many become newer.
  const isOpen = (session) => session.id === opened?.id;
  const dropped = opened && !status.sessions.some(isOpen) ? [opened.summary] : [];
  const all = families([...status.sessions, ...dropped]);
  const isShown = (family, place) => place < SHOWN_FAMILIES || (family.some(([session]) => isOpen(session)) && !opened.inFold);
  const recent = all.filter(isShown).flat();
  const earlier = all.filter((family, place) => !isShown(family, place)).flat();
  const list = (members) => table(COLUMNS, members.map((member) => sessionRows(member, opened, now)));
  return section("sessions", "Sessions", "Open one to see its context, request by request.",
    html("div", { class: "card" },
      list(recent), earlier.length > 0 && fold("earlier", count(earlier.length, "earlier session"), list(earlier))));
}
