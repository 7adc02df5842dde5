// Keeps a proxy at hand after `setup`: starts one when nothing listens, and holds a lease so that it stays.
// A proxy that stops is replaced only at the next request, so that whoever restarts it by hand finds the port free.
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs"
import { connect } from "node:net"
import { homedir, hostname } from "node:os"
import { dirname, join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { bypassWebProxy, listenerAt, place, tokenHeader } from "./address.js"
import { homeFolder } from "./files.js"

const LEASE_PATIENCE_MS = 45_000 // an outdated proxy restarts before it answers
const LOOK_AGAIN_MS = 2_000
const REST_AFTER_FAILURE_MS = 60_000
const ATTEMPTS = 5
const RETRY_MS = 200
const STOPPING = 503

// The first feature, since the others ask the proxy for their switches.
export async function keepProxy(host) {
  const { link, installation } = host
  const isOnThisMachine = place(link.origin)?.startsWith("http://localhost:")
  // Whoever sets that variable, such as `tokenweir run`, looks after the proxy.
  if (process.env.TOKENWEIR_ORIGIN || !installation.jobsFolder || !isOnThisMachine) return
  bypassWebProxy(link.origin)
  link.keeper = new Keeper(host)
  await link.keeper.ready().catch(() => {}) // the first request names the cause; a toast would come too early
  link.keeper.rejoinUntilStopped()
}

// Gives `{status, socket, proxy}`, where `proxy` is what the proxy says of itself. The open socket is the lease.
// It is not a `fetch`, which would keep OpenCode from exiting.
function askForLease(origin, token) {
  const url = new URL(origin)
  const headers = Object.entries({ host: url.host, "content-length": 0, ...tokenHeader(token) })
  const lines = ["POST /status/lease?upgrade&renews HTTP/1.1", ...headers.map((header) => header.join(": "))]
  return new Promise((resolve) => {
    const socket = connect(Number(url.port || 80), url.hostname.replace(/[[\]]/g, ""))
    const timer = setTimeout(() => socket.destroy(), LEASE_PATIENCE_MS)
    const settle = (answer) => {
      clearTimeout(timer)
      resolve(answer)
    }
    let received = ""
    socket.setEncoding("utf8")
    socket.on("error", () => {}) // `close` follows
    socket.on("close", () => settle({ status: STOPPING }))
    socket.on("data", (text) => {
      received += text
      const status = Number(received.match(/^\S+ (\d{3})/)?.[1])
      const line = received.match(/^\{.*\}(?=\n)/m)
      if (status === 200 && line) {
        socket.unref()
        settle({ status, socket, proxy: JSON.parse(line[0]) })
      } else if (status && status !== 200) {
        settle({ status })
        socket.destroy()
      }
    })
    socket.write(`${lines.join("\r\n")}\r\n\r\n`)
  })
}

class Keeper {
  #lease
  #getting
  #failedAt = 0
  #notice
  #told = new Set()

  constructor(host) {
    this.host = host
    this.origin = host.link.origin
    this.port = new URL(this.origin).port || "80"
    // This file says that the port belongs to a container or a tunnel, whose place we must not take.
    this.elsewhere = join(homeFolder("XDG_STATE_HOME", ".local/state"), "tokenweir", `elsewhere-${this.port}`)
    host.stopped.addEventListener("abort", () => this.#lease?.destroy())
  }

  // Returns once something listens, at no cost while the lease is held. Throws if no proxy can start.
  async ready() {
    if (this.#lease) return
    this.#getting ??= this.#get().finally(() => (this.#getting = undefined))
    await this.#getting
  }

  async beforeRequest() {
    await this.ready()
    this.#tellOnce(this.#notice)
  }

  // A login works without the proxy, so a failure is told once and does not slow each request.
  async beforeLogin() {
    if (!this.#lease && Date.now() - this.#failedAt < REST_AFTER_FAILURE_MS) return
    await this.beforeRequest().catch((error) => {
      this.#failedAt = Date.now()
      this.#tellOnce(`${error.message}\nUntil then, your login goes directly to its vendor.`)
    })
  }

  // Takes a lease on a proxy that has restarted, or that another OpenCode has started.
  async rejoinUntilStopped() {
    while (!this.host.stopped.aborted) {
      await sleep(LOOK_AGAIN_MS, undefined, { ref: false })
      if (!this.#lease && !this.#getting && (await listenerAt(this.origin)) === "proxy") await this.#takeLease()
    }
  }

  async #get() {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const listener = await listenerAt(this.origin)
      if (listener === "stranger") return
      if (listener === "nothing") await this.#start()
      if ((await this.#takeLease()) !== STOPPING) return
      await sleep(RETRY_MS)
    }
  }

  async #start() {
    if (existsSync(this.elsewhere)) {
      throw new Error(
        `tokenweir: nothing listens at ${this.origin}, where your proxy ran in a container or on another machine. ` +
          `Start it there. To have one started here instead, delete ${this.elsewhere}.`,
      )
    }
    try {
      // Every project shares the proxy, so it gets the config that `setup` used and none that this one names.
      const words = ["start-proxy", `--port=${this.port}`]
      await this.host.installation.runDetached(words, homedir(), { TOKENWEIR_CONFIG: "" })
    } catch (error) {
      throw new Error(`tokenweir: the proxy cannot start: ${error.message}\nCorrect that, and send your message again.`)
    }
  }

  async #takeLease() {
    const { status, socket, proxy } = await askForLease(this.origin, this.host.link.token)
    if (!socket) return status
    if (this.#lease || this.host.stopped.aborted) {
      socket.destroy()
      return status
    }
    this.#lease = socket
    socket.on("close", () => (this.#lease = undefined))
    this.#rememberWhere(proxy)
    this.#notice = this.#noticeOf(proxy)
    return status
  }

  #rememberWhere({ machine }) {
    try {
      if (machine === hostname()) {
        rmSync(this.elsewhere, { force: true })
      } else if (machine) {
        mkdirSync(dirname(this.elsewhere), { recursive: true })
        writeFileSync(this.elsewhere, machine)
      }
    } catch {
      // The lease matters more than the note.
    }
  }

  #noticeOf({ machine, outdated, plugin }) {
    if (!machine) return "The running proxy is from an older tokenweir. Restart it to use the new one."
    if (outdated || machine !== hostname() || plugin === this.host.installation.plugin) return undefined
    return "This plugin is from another version of tokenweir. Run `tokenweir setup`, then restart OpenCode."
  }

  #tellOnce(message) {
    if (!message || this.#told.has(message)) return
    this.#told.add(message)
    this.host.show({ message, variant: "warning" }).catch(() => {})
  }
}
