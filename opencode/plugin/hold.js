// Keeps a turn open until a route returns. It asks the proxy again and again and sets no long timer, so neither a
// restart of the proxy nor a laptop's sleep makes the wait longer.
import { appendFileSync } from "node:fs"
import { setTimeout as pause } from "node:timers/promises"
import { PATIENCE_MS, tokenHeader } from "./address.js"

const LOOK_AGAIN_MS = 2_000
const PROXY_PATIENCE_MS = 600_000 // past the time of the return; then the request goes out, and fails with the cause

// What the proxy knows of the session's last request: see proxy/status/spent.py. Nothing, if it does not answer.
export async function spentStatus(link, session) {
  const options = { headers: tokenHeader(link.token), signal: AbortSignal.timeout(PATIENCE_MS) }
  try {
    const response = await fetch(`${link.origin}/status/spent/${encodeURIComponent(session)}`, options)
    return response.ok ? await response.json() : undefined
  } catch {
    return undefined
  }
}

// OpenCode 2 runs plugins in a server with no terminal, so `tokenweir run` names a file whose lines it prints.
function say(text) {
  const file = process.env.TOKENWEIR_WAIT_NOTICES
  try {
    if (file) appendFileSync(file, `${text}\n`)
    else process.stderr.write(`tokenweir: ${text}\n`)
  } catch {
    // The wait matters more than the notice.
  }
}

export class Holds {
  #releases = new Map() // by session

  constructor(host) {
    this.host = host
  }

  async hold(session, status) {
    if (status.usable) return
    const release = new AbortController()
    this.#releases.set(session, release)
    const signal = AbortSignal.any([release.signal, this.host.stopped])
    say(`every route is spent; waiting to go on ${status.when}, or sooner if one returns. Ctrl-C stops.`)
    try {
      await this.#untilUsable(session, status, signal)
      say("going on")
    } catch {
      // Released.
    } finally {
      this.#releases.delete(session)
    }
  }

  release(session) {
    this.#releases.get(session)?.abort()
  }

  async #untilUsable(session, status, signal) {
    while (status.spent && !status.usable) {
      await pause(LOOK_AGAIN_MS, undefined, { signal })
      const latest = await spentStatus(this.host.link, session)
      if (!latest && Date.now() > status.back_at * 1000 + PROXY_PATIENCE_MS) return
      status = latest ?? status
    }
  }
}
