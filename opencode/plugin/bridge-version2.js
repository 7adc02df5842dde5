// The bridge's operations in OpenCode 2. Its plugins get functions and no address, so these stand in for the HTTP API.
import { PRESENCE } from "./notices.js"

const PRESENT_MS = 4_000 // since a terminal last spoke
const TURN_STARTS = ["session.execution.started", "session.step.started"]
const TURN_ENDS = ["session.execution.succeeded", "session.execution.failed", "session.execution.interrupted"]
const FOLLOWED_SESSIONS = 64

class NotFoundError extends Error {
  name = "NotFoundError"
}

// A plugin sees only the messages since the last compaction. A job's prompt must still be found after one.
class Messages {
  #seen = new Map()

  constructor(context) {
    this.context = context
  }

  async oldestFirst(sessionID) {
    const current = await this.context.session.context({ sessionID })
    const seen = this.#seen.get(sessionID) ?? []
    const compacted = seen.filter(({ id }) => !current.some((message) => message.id === id))
    const isCompacted = current.some(({ type }) => type === "compaction")
    const messages = isCompacted ? [...compacted, ...current] : current
    this.#seen.delete(sessionID)
    this.#seen.set(sessionID, messages.map(outline))
    if (this.#seen.size > FOLLOWED_SESSIONS) this.#seen.delete(this.#seen.keys().next().value)
    return messages
  }

  async one(sessionID, id) {
    const message = (await this.oldestFirst(sessionID)).find((candidate) => candidate.id === id)
    if (!message) throw new NotFoundError(`no message ${id}`)
    return message
  }
}

function outline({ id, type, time, outcome, error }) {
  return { id, type, time, outcome, error }
}

// By method and path, with S for a session's id and X for any other. Each gives the `data` of the answer.
function routes(context, busy) {
  const { session, permission } = context
  const messages = new Messages(context)
  const data = (answer) => answer?.data ?? answer
  return {
    "GET /agent": async () => data(await context.agent.list()),
    "GET /model": async () => data(await context.model.list()),
    "GET /model/default": async () => data(await context.model.default()),
    "GET /session": async ({ query }) => data(await session.list({ parentID: query.parentID, limit: 1000 })),
    "POST /session": ({ body }) => session.create(body),
    "GET /session/active": () => Object.fromEntries([...busy].map((id) => [id, { type: "running" }])),
    "GET /session/S": ({ sessionID }) => session.get({ sessionID }),
    "GET /session/S/message": async ({ sessionID }) => (await messages.oldestFirst(sessionID)).toReversed(),
    "GET /session/S/message/X": ({ sessionID, id }) => messages.one(sessionID, id),
    "POST /session/S/prompt": ({ sessionID, body }) => session.prompt({ ...body, sessionID }),
    "POST /session/S/synthetic": ({ sessionID, body }) => session.synthetic({ ...body, sessionID }),
    "POST /session/S/interrupt": ({ sessionID }) => session.interrupt({ sessionID }),
    "GET /session/S/permission": ({ sessionID }) => permission.list({ sessionID }),
    // Only the user may approve.
    "POST /session/S/permission/X/reply": ({ sessionID, id, body }) =>
      permission.reply({ sessionID, requestID: id, decision: "reject", message: body.message }),
    // No plugin can read these.
    "GET /session/S/diff": () => [],
    "GET /session/S/form": () => [],
    "GET /session/S/inbox": () => [],
  }
}

export async function operationsVersion2(host, uses) {
  const busy = new Set()
  host.onEvent(({ type, data }) => {
    if (TURN_ENDS.includes(type)) busy.delete(data.sessionID)
    if (!TURN_STARTS.includes(type)) return
    busy.add(data.sessionID)
    uses.note(data.sessionID)
  })

  const onScreen = new Map() // when each session was last said to be; the home screen is ""
  const forgetOld = () => onScreen.forEach((time, session) => Date.now() - time > PRESENT_MS && onScreen.delete(session))
  await host.context.rpc.register(PRESENCE, {
    showing: async ({ session }) => {
      forgetOld()
      onScreen.set(session, Date.now())
      return {}
    },
  })

  const table = routes(host.context, busy)
  return {
    claim(session) {
      forgetOld()
      return { busy: busy.has(session), shown: onScreen.has(session), terminal: onScreen.size > 0 }
    },

    async request({ method, path, query, body }) {
      const [sessionID, id] = path.match(/(?<=\/)[a-z]{3}_\w+/g) ?? []
      const shape = path.replace(/^\/api/, "").replace(`/${sessionID}`, "/S").replace(`/${id}`, "/X")
      const route = table[`${method} ${shape}`]
      if (!route) return { status: 403, body: `the plugin does not relay ${method} ${path}` }
      try {
        return { status: 200, body: { data: await route({ sessionID, id, query, body }) } }
      } catch (error) {
        const kind = String(error?._tag ?? error?.name)
        return { status: kind.includes("NotFound") ? 404 : 400, body: error?.message || kind }
      }
    },
  }
}
