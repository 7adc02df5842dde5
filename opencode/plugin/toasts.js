// Tells the user what the proxy has noted about a session: a change of model, weak privacy terms, a spending cap.
import { PATIENCE_MS, tokenHeader } from "./address.js"

const SIDE_ROLES = ["title", "compaction"]
const NOTICE_MS = 10_000
const TITLE_LEAD_SECONDS = 10 // a title call may go out before the first step, and take the mark
export const REMEMBERED_SESSIONS = 500

// The proxy marks one attempt of a session whose named model may train.
function privacyNotice(asked, attempts) {
  const recent = attempts.filter(({ time }) => time >= asked.since - TITLE_LEAD_SECONDS)
  const mark = recent.flatMap(({ marks }) => marks).findLast(({ kind }) => kind === "privacy")
  if (!mark || mark.text === asked.warnedOf) return undefined
  asked.warnedOf = mark.text
  return { text: mark.text, warns: true }
}

// A spending cap that is near or reached, unless this OpenCode has shown that already.
function capNotices(asked, notices = [], shown) {
  const fresh = notices.filter(({ time, text }) => time >= asked.since - TITLE_LEAD_SECONDS && !shown.has(text))
  for (const { text } of fresh) shown.add(text)
  return fresh.map(({ text }) => ({ text, warns: true }))
}

// Whether the latest answer came from another model than the one before it, or than the one asked for.
function changeOfModel(asked, attempts) {
  const answer = attempts.findLast(({ outcome, role }) => outcome === "ok" && !SIDE_ROLES.includes(role))
  if (!answer || answer.time < asked.since || answer.route === asked.answeredBy) return undefined
  const failover = answer.marks.find(({ kind }) => kind === "failover")
  const expected = !asked.answeredBy && !failover && [answer.route, answer.model].includes(asked.model)
  asked.answeredBy = answer.route
  if (expected) return undefined
  const text = `Now answering: ${answer.route}${failover ? `\nSwitched ${failover.text}` : ""}`
  return { text, warns: Boolean(failover) }
}

export class Toasts {
  #sessions = new Map()
  #capsShown = new Set()

  constructor(origin, show) {
    this.origin = origin
    this.show = show
  }

  // Notes a request that is on its way to the proxy.
  asked({ session, role, provider, model, token }) {
    if (SIDE_ROLES.includes(role)) return
    const known = this.#sessions.get(session)
    const same = known?.provider === provider && known?.model === model
    this.#sessions.delete(session)
    this.#sessions.set(session, same ? known : { provider, model, token, since: Date.now() / 1000 })
    if (this.#sessions.size > REMEMBERED_SESSIONS) this.#sessions.delete(this.#sessions.keys().next().value)
  }

  // Shows what the proxy has noted about the session since the last step.
  async announce(session) {
    const asked = this.#sessions.get(session)
    if (!asked) return
    try {
      const response = await fetch(`${this.origin}/status/sessions/${encodeURIComponent(session)}`, {
        headers: tokenHeader(asked.token),
        signal: AbortSignal.timeout(PATIENCE_MS),
      })
      const { attempts, cap_notices } = await response.json()
      // One toast for all, since a second would replace the first.
      const notices = [privacyNotice(asked, attempts), changeOfModel(asked, attempts)].filter(Boolean)
      notices.push(...capNotices(asked, cap_notices, this.#capsShown))
      if (!notices.length) return
      const message = notices.map(({ text }) => text).join("\n")
      const variant = notices.some(({ warns }) => warns) ? "warning" : "info"
      await this.show({ title: "tokenweir", message, variant, duration: NOTICE_MS })
    } catch {
      // A notice is never worth interrupting the session for.
    }
  }
}
