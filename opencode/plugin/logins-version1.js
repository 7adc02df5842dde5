// OpenCode 1 has no hook that runs after a login's token is added, but its logins end in the global `fetch`.
import { storedLoginsVersion1 } from "./files.js"
import { LOGIN_PROVIDERS, Logins, withoutOurs, wouldLeak } from "./logins.js"
import { REMEMBERED_SESSIONS } from "./toasts.js"

const SESSION_HEADER = "x-opencode-session-id"
const NEVER_CONNECTED = ["ConnectionRefused", "ECONNREFUSED"]

// A title is asked for beside the first step, in the same session. It is the request with no tools.
function isTitle(title, body) {
  if (!title) return false
  if (title.body === undefined) {
    const { model, tools } = JSON.parse(body)
    if (model === title.sentModel && !tools?.length) title.body = body
  }
  return title.body === body // a retry has the same body
}

export class LoginsVersion1 {
  #sessions = new Map() // each one's latest `title` call and `step` call, where they carry a login
  #logins
  #direct

  constructor(link) {
    this.#logins = new Logins(link)
  }

  // Notes a call that OpenCode is about to make. Whoever has no login keeps the `fetch` that they had.
  expect(call, sentModel) {
    const { session, role, provider } = call
    const carriesLogin = LOGIN_PROVIDERS.includes(provider) && storedLoginsVersion1()[provider]?.type === "oauth"
    this.#logins.expect(call, carriesLogin)
    const calls = this.#sessions.get(session) ?? {}
    calls[role === "title" ? "title" : "step"] = carriesLogin ? { ...call, sentModel } : undefined
    this.#sessions.delete(session)
    this.#sessions.set(session, calls)
    if (this.#sessions.size > REMEMBERED_SESSIONS) this.#sessions.delete(this.#sessions.keys().next().value)
    if (carriesLogin && !this.#direct) this.#wrapFetch()
  }

  stepEnded(session) {
    return this.#logins.stepEnded(session)
  }

  #wrapFetch() {
    const direct = globalThis.fetch
    this.#direct = (input, init) => direct(input, init)
    const wrapped = (input, init) => {
      const call = this.#callBehind(input, init)
      return call ? this.#send(call, input, init) : direct(input, init)
    }
    globalThis.fetch = Object.assign(wrapped, direct)
  }

  // Token refreshes and the agent's own fetches name no session.
  #callBehind(input, init) {
    if (init?.method !== "POST" || typeof init.body !== "string" || input instanceof Request) return undefined
    try {
      const { title, step } = this.#sessions.get(new Headers(init.headers).get(SESSION_HEADER)) ?? {}
      return isTitle(title, init.body) ? title : step
    } catch {
      return undefined // not a model's request
    }
  }

  async #send(call, input, init) {
    const headers = new Headers(init.headers)
    const address = await this.#logins.addressFor(call.provider, String(input))
    if (address) {
      try {
        return await this.#direct(address, { ...init, headers: this.#logins.headersFor(call, headers) })
      } catch (error) {
        if (!NEVER_CONNECTED.includes(error?.code)) throw error // the proxy may have sent it on
      }
    }
    if (wouldLeak(String(input), headers)) return this.#direct(input, { ...init, headers: withoutOurs(headers) })
    return this.#direct(input, init)
  }
}
