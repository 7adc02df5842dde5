// Decides whether a request that carries one of OpenCode's logins goes to the proxy. In any doubt it goes directly.
// Our headers are added only here, with the new address, so a hook that never runs cannot leave them for the vendor.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { PATIENCE_MS, listenerAt, place, tokenHeader } from "./address.js"
import { homeFolder } from "./files.js"
import TABLE from "./logins.json"
import { REMEMBERED_SESSIONS } from "./toasts.js"

export const LOGIN_PROVIDERS = [...new Set(Object.values(TABLE).map(({ provider }) => provider))]
const OUR_HEADERS = "x-tokenweir-"
const LISTENING = "0A"
const ROOT = 0 // it holds the ports of containers

// Whether the request is for a vendor in the table, and still has headers that were meant for the proxy.
export function wouldLeak(url, headers) {
  const toVendor = Object.values(TABLE).some(({ upstream }) => upstream && url.startsWith(`${upstream}/`))
  return toVendor && [...headers.keys()].some((name) => name.startsWith(OUR_HEADERS))
}

export function withoutOurs(headers) {
  return new Headers([...headers].filter(([name]) => !name.startsWith(OUR_HEADERS)))
}

// Only Linux tells whose socket a port is. Elsewhere the table is empty.
function sockets(table) {
  try {
    return readFileSync(`/proc/net/${table}`, "utf8").trim().split("\n").slice(1)
  } catch {
    return []
  }
}

function isHeldByAnotherUser(origin) {
  if (!place(origin).includes("//localhost:")) return false
  const port = Number(new URL(origin).port || 80)
  return ["tcp", "tcp6"].flatMap(sockets).some((row) => {
    const [, local, , state, , , , owner] = row.trim().split(/\s+/)
    const listensThere = state === LISTENING && parseInt(local.split(":")[1], 16) === port
    return listensThere && ![ROOT, process.getuid()].includes(Number(owner))
  })
}

// Leaves word for `tokenweir doctor`, which cannot see inside OpenCode. With no reason, takes it back.
function noteDirect(provider, reason) {
  const folder = join(homeFolder("XDG_STATE_HOME", ".local/state"), "tokenweir")
  const file = join(folder, `direct-${provider}.txt`)
  try {
    if (!reason) return rmSync(file, { force: true })
    mkdirSync(folder, { recursive: true })
    writeFileSync(file, reason)
  } catch {
    // The request matters more than the note.
  }
}

export class Logins {
  #expected = new Map() // by session: the provider of its latest call, if that carries a login
  #hooked = new Set() // the providers whose requests a hook has seen

  constructor(link) {
    this.link = link
  }

  // Notes a call that OpenCode is about to make.
  expect({ session, role, provider }, carriesLogin) {
    if (role === "title") return
    this.#expected.delete(session)
    if (carriesLogin) this.#expected.set(session, provider)
    if (this.#expected.size > REMEMBERED_SESSIONS) this.#expected.delete(this.#expected.keys().next().value)
  }

  // A step that ends with no hook having seen its request has gone past us.
  async stepEnded(session) {
    const provider = this.#expected.get(session)
    if (!provider || this.#hooked.has(provider)) return
    const hosts = await this.#servedHosts(provider)
    if (hosts.length) noteDirect(provider, "this OpenCode sent its request where the plugin could not hook it")
  }

  // The address at the proxy that stands for `url`, or nothing if the request must go directly.
  async addressFor(provider, url) {
    this.#hooked.add(provider)
    if (place(url) === place(this.link.origin)) return undefined
    const hosts = await this.#servedHosts(provider)
    if (!hosts.length) return undefined
    for (const host of hosts) {
      const upstream = TABLE[host.name].upstream ?? host.upstream
      if (!url.startsWith(`${upstream}/`)) continue
      noteDirect(provider, undefined)
      return `${this.link.origin}/login/${host.name}${url.slice(upstream.length)}`
    }
    noteDirect(provider, `its requests go to ${new URL(url).host}, which is not one of the login's known hosts`)
    return undefined
  }

  // OpenCode's own headers, and ours.
  headersFor(call, headers) {
    const { token } = this.link
    const ours = { ...this.link.describe({ ...call, token }), ...tokenHeader(token) }
    return new Headers([...withoutOurs(headers), ...Object.entries(ours)])
  }

  // Asked anew for each request, since the proxy may have stopped and left its port to another program.
  async #servedHosts(provider) {
    await this.link.keeper?.beforeLogin()
    try {
      if (isHeldByAnotherUser(this.link.origin)) {
        noteDirect(provider, "the proxy's port is held by a program of another user")
        return []
      }
      if ((await listenerAt(this.link.origin)) !== "proxy") return []
      const { hosts, error } = await this.#ask("/status/logins", tokenHeader(this.link.token))
      if (error?.code === "missing_token") noteDirect(provider, "OpenCode lacks the proxy's access token")
      return hosts.filter(({ name }) => TABLE[name]?.provider === provider)
    } catch {
      return []
    }
  }

  async #ask(path, headers) {
    const signal = AbortSignal.timeout(PATIENCE_MS)
    const response = await fetch(`${this.link.origin}${path}`, { headers, signal, redirect: "error" })
    return response.json()
  }
}
