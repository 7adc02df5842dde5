// Performs the jobs engine's orders with OpenCode's own client, so that a job's turn shows live in the terminal.
// jobs/plugin_connection.py is the other end. With no engine, it costs one look for a file each second.
import { randomUUID } from "node:crypto"
import { operationsVersion1 } from "./bridge-version1.js"
import { operationsVersion2 } from "./bridge-version2.js"
import { REMEMBERED_SESSIONS } from "./toasts.js"

const PROMPT = /^POST (.*\/session\/(\w+))\/(prompt|prompt_async|synthetic)$/

// The sessions in which this server has run a turn, and when.
class Uses {
  #times = new Map()

  note(session) {
    this.#times.delete(session)
    this.#times.set(session, Date.now() / 1000)
    if (this.#times.size > REMEMBERED_SESSIONS) this.#times.delete(this.#times.keys().next().value)
  }

  of(session) {
    return this.#times.get(session) ?? 0
  }
}

export async function bridge(host) {
  if (!host.installation.jobsFolder || !host.directory) return
  const uses = new Uses()
  const operations = await (host.version === 1 ? operationsVersion1 : operationsVersion2)(host, uses)
  const { version, directory } = host
  const server = { id: randomUUID(), pid: process.pid, version, directory, started: Date.now() / 1000 }
  const unattended = Boolean(process.env.TOKENWEIR_UNATTENDED)
  const call = (path, body) => host.engine.callIfRunning(path, body, { signal: host.stopped })

  // The terminal may be showing another session, while this one waits for a permission.
  async function announceTurn({ method, path, query }) {
    const [, sessionPath, session] = PROMPT.exec(`${method} ${path}`) ?? []
    if (!session || operations.claim(session).shown) return
    const { body } = await operations.request({ method: "GET", path: sessionPath, query })
    const { title, parentID } = body.data ?? body
    if (!parentID) await host.show({ message: `A job has begun a turn in the session "${title}".` })
  }

  async function perform(order) {
    const session = order.claim
    if (session) return { status: 200, body: { ...operations.claim(session), used: uses.of(session), unattended } }
    const result = await operations.request(order)
    if (result.status < 400) announceTurn(order).catch(() => {})
    return result
  }

  async function answer(order) {
    const named = { server: server.id, order: order.id }
    const failure = (error) => ({ status: 500, body: String(error?.message ?? error) })
    const result = await perform(order).catch(failure)
    await call("/bridge/answer", { ...named, ...result })
      .catch((error) => call("/bridge/answer", { ...named, ...failure(error) })) // it may have been too large
      .catch(() => {})
  }

  host.engine.whileRunning(host.stopped, async () => {
    while (!host.stopped.aborted) {
      const { orders } = await call("/bridge/poll", server)
      orders.forEach(answer)
    }
  })
}
