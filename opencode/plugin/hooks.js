// The user's hooks. The proxy says only which moments have any; `tokenweir hook` reads the commands and runs them.
import { appendFileSync } from "node:fs"
import { REMEMBERED_SESSIONS } from "./toasts.js"

const SIDE_PROMPTS = ["You are a title generator", "You are a context summarization agent"]
const ENDS_OF_TURN = ["succeeded", "failed", "interrupted"].map((outcome) => `session.execution.${outcome}`)

// `opencode run` shows no toasts. `tokenweir run` names a file, which it prints at the end.
function showWithoutTerminal(failures) {
  const file = process.env.TOKENWEIR_HOOK_FAILURES
  for (const failure of failures) {
    if (file) appendFileSync(file, `${failure}\n`)
    else if (process.argv.slice(2).includes("run")) console.error(`tokenweir: ${failure}`)
  }
}

class Moments {
  #sessions = new Map() // each a promise of `{isSubagent, context}`
  #working = new Set()
  #shown = new Set()
  #running = new Set()

  constructor(host, moments, parentOf) {
    this.host = host
    this.moments = moments
    this.parentOf = parentOf
  }

  // The text for the system prompt, which is the same in each of a session's requests.
  async contextFor(session) {
    return (await this.#started(session)).context
  }

  async turnGoesOn(session) {
    if (!(await this.#started(session)).isSubagent) this.#working.add(session)
  }

  async beforeCompaction(session) {
    if ((await this.#started(session)).isSubagent) return ""
    return this.#run("before_compaction", session)
  }

  // OpenCode may tell of one turn's end twice.
  turnEnded(session) {
    if (!this.#working.delete(session)) return undefined
    const running = this.#run("idle", session).finally(() => this.#running.delete(running))
    this.#running.add(running)
    return running
  }

  deleted(session) {
    this.#sessions.delete(session)
    if (this.moments.includes("session_start")) this.host.tokenweir(["hook", "deleted", session]).catch(() => {})
  }

  // `opencode run` exits at the end of its turn, which may be before the plugin hears of that.
  async finish() {
    for (const session of this.#working) this.turnEnded(session)
    await Promise.all(this.#running)
  }

  #started(session) {
    if (!this.#sessions.has(session)) this.#sessions.set(session, this.#start(session))
    if (this.#sessions.size > REMEMBERED_SESSIONS) this.#sessions.delete(this.#sessions.keys().next().value)
    return this.#sessions.get(session)
  }

  async #start(session) {
    if (await this.parentOf(session).catch(() => undefined)) return { isSubagent: true, context: "" }
    return { isSubagent: false, context: await this.#run("session_start", session) }
  }

  async #run(moment, session) {
    if (!this.moments.includes(moment)) return ""
    const { context, failures } = await this.host.installation
      .runDetached(["hook", moment, session, this.host.directory], this.host.directory)
      .then(JSON.parse)
      .catch((error) => ({ context: "", failures: [`hooks.${moment} was not run: ${error.message}`] }))
    await this.#showOnce(failures).catch(() => {})
    return context
  }

  async #showOnce(failures) {
    const fresh = failures.filter((failure) => !this.#shown.has(failure))
    if (!fresh.length) return
    for (const failure of fresh) this.#shown.add(failure)
    showWithoutTerminal(fresh)
    await this.host.show({ message: fresh.join("\n"), variant: "warning" })
  }
}

function hookVersion1(host, names) {
  const parentOf = async (id) => (await host.client.session.get({ path: { id } })).data?.parentID
  const moments = new Moments(host, names, parentOf)
  host.hook("experimental.chat.system.transform", async ({ sessionID }, { system }) => {
    if (!sessionID || SIDE_PROMPTS.some((opening) => system[0]?.startsWith(opening))) return
    await moments.turnGoesOn(sessionID)
    const context = await moments.contextFor(sessionID)
    // A string of its own would be a second system message, which some models refuse.
    if (context) system.push([system.pop(), context].filter(Boolean).join("\n\n"))
  })
  host.hook("experimental.session.compacting", async ({ sessionID }, output) => {
    const context = await moments.beforeCompaction(sessionID)
    if (context) output.context.push(context)
  })
  host.onEvent(({ type, properties }) => {
    if (type === "session.idle") moments.turnEnded(properties.sessionID)
    if (type === "session.deleted") moments.deleted(properties.info.id)
  })
  host.hook("dispose", () => moments.finish())
}

async function hookVersion2(host, names) {
  const parentOf = async (sessionID) => {
    const session = await host.context.session.get({ sessionID })
    return (session.data ?? session).parentID
  }
  const moments = new Moments(host, names, parentOf)
  const add = (system, text) => text && system.push({ type: "text", text })
  await host.hook("context", async ({ sessionID, system }) => {
    await moments.turnGoesOn(sessionID)
    add(system, await moments.contextFor(sessionID))
  })
  await host.hook("compaction", async ({ sessionID, system }) => {
    add(system, await moments.contextFor(sessionID))
    add(system, await moments.beforeCompaction(sessionID))
  })
  // The turn waits for this hook. After the events below, `opencode run` ends its server at once.
  await host.hook("experimental.idle", async ({ sessionID }) => {
    await moments.turnEnded(sessionID)
  })
  host.onEvent(({ type, data }) => {
    if (ENDS_OF_TURN.includes(type)) moments.turnEnded(data.sessionID)
    if (type === "session.deleted") moments.deleted(data.sessionID)
  })
}

export async function hooks(host) {
  const switches = (await host.switches()).hooks ?? {}
  const names = ["session_start", "before_compaction", "idle"].filter((name) => switches[name] === true)
  if (!names.length) return
  await (host.version === 1 ? hookVersion1 : hookVersion2)(host, names)
}
