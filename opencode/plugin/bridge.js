// Performs the jobs engine's orders with OpenCode's own client, so that a job's turn shows live in the terminal.
// jobs/bridge.py is the other end. With no engine, all it costs is one look for a file each second.
import { randomUUID } from "node:crypto"
import { operationsVersion1 } from "./bridge-version1.js"
import { operationsVersion2 } from "./bridge-version2.js"
import { REMEMBERED_SESSIONS } from "./toasts.js"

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
  const server = { id: randomUUID(), version: host.version, directory: host.directory, started: Date.now() / 1000 }
  const unattended = Boolean(process.env.TOKENWEIR_UNATTENDED)
  const call = (path, body) => host.engine.callIfRunning("POST", path, body, { signal: host.stopped })

  async function perform(order) {
    if (!order.claim) return operations.request(order)
    return { status: 200, body: { ...(await operations.claim(order.claim)), used: uses.of(order.claim), unattended } }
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
