// OpenCode 2's server cannot see who its clients are. This is how it asks whether a terminal shows a session.
// The bridge's reports of presence will not do: they come only while an engine runs.
const PATIENCE_MS = 3_000
const OBJECT = { type: "object" }

export const TERMINALS = {
  id: "tokenweir.terminals",
  methods: { showing: { input: OBJECT, output: OBJECT } },
  events: { asked: { schema: OBJECT } },
}

export class Terminals {
  #waiting = new Map() // by session: what to call with the answer
  #rpc

  async register(context) {
    const showing = async ({ session }) => {
      this.#waiting.get(session)?.(true)
      return {}
    }
    this.#rpc = await context.rpc.register(TERMINALS, { showing })
  }

  async show(session) {
    const answer = new Promise((resolve) => {
      this.#waiting.set(session, resolve)
      setTimeout(resolve, PATIENCE_MS, false)
    })
    await this.#rpc.events.emit("asked", { session })
    return answer.finally(() => this.#waiting.delete(session))
  }
}

// The terminal's side.
export function answerAsTerminal(context, signal) {
  const server = context.client.rpc(TERMINALS)
  const answer = async ({ data, location }) => {
    if (context.ui.router.current().sessionID !== data.session) return
    await server.showing(data, { location }).catch(() => {})
  }
  server.events.on("asked", answer, { signal })
}
