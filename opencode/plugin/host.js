// What a feature is given: one way to do each thing in either version of OpenCode.
//
// host-version1.js and host-version2.js add:
//   version, and `client` (1) or `context` (2) for whatever has no common form
//   hook(name, handler)   OpenCode 1: one of its plugin hooks. OpenCode 2: one of its session hooks
//   onEvent(handler)      each of OpenCode's events, in that version's own form
//   command({name, description, execute(session, typed)})   a slash command that calls no model
//   tool({name, description, properties, required, asks, writes, describe(input), execute(input, call)})
//     `required` defaults to every property. OpenCode 1 checks no input, so whoever acts on it must.
//     Unless `asks` is false, the user is asked first, and is shown the line that `describe` gives.
//     With `writes`, the plan agent is refused. `call` is `{session, agent, directory, signal}`.
//     `execute` gives the text for the model, or throws.
import { PATIENCE_MS, listenerAt, tokenHeader } from "./address.js"
import { Engine } from "./engine.js"
import { Installation } from "./installation.js"

const NOTICE_MS = 10_000
const READING_MS_PER_CHARACTER = 50
const READ_ONLY_AGENT = "plan"
const LONGEST_QUESTION = 700 // characters; a longer one would not fit on the screen

// Both terminals show nothing of a plugin's request but the permission's name. So the name says what the call would do.
function describedPermission(tool, input) {
  const description = tool.describe?.(input) ?? JSON.stringify(input)
  const line = description.replace(/[\s\p{C}]+/gu, " ").trim()
  if (line.length <= LONGEST_QUESTION) return `${tool.name}: ${line}`
  return `${tool.name}: ${line.slice(0, LONGEST_QUESTION)} [and ${line.length - LONGEST_QUESTION} more characters]`
}

export class Host {
  #stopping = new AbortController()
  #switches

  constructor(link, directory) {
    this.link = link
    this.directory = directory
    this.installation = new Installation()
    this.engine = new Engine(this.installation)
    this.stopped = this.#stopping.signal // when OpenCode unloads the plugin
  }

  stop() {
    this.#stopping.abort()
  }

  // Which features the settings turn on: see proxy/status/switches.py. None, while the proxy does not answer.
  async switches({ fresh = false } = {}) {
    if (fresh || !this.#switches) this.#switches = await this.#askForSwitches().catch(() => this.#switches)
    return this.#switches ?? {}
  }

  // Runs `tokenweir WORDS` in the session's folder, and gives what it printed.
  tokenweir(words, options) {
    return this.installation.run(words, { cwd: this.directory, ...options })
  }

  // OpenCode 2 refuses a notice in which a field is undefined.
  async show({ message, variant = "info", title = "tokenweir", session = null }) {
    const duration = Math.max(NOTICE_MS, message.length * READING_MS_PER_CHARACTER)
    await this.link.toasts.show({ title, message, variant, duration, session })
  }

  // Shows what the user asked for with `/weir TYPED`. If it is long, tui.js puts it in a dialog.
  answer(session, typed, notice) {
    const [subcommand] = typed.trim().toLowerCase().match(/^\S{0,20}/)
    return this.show({ ...notice, title: `/weir ${subcommand}`.trim(), session })
  }

  // Runs a call of a tool. `ask` is given the name of a permission, and throws if it is refused.
  async perform(tool, input, call, ask) {
    if (tool.writes && call.agent === READ_ONLY_AGENT) {
      throw new Error(`The plan agent may not use ${tool.name}, since it could change files.`)
    }
    if (tool.asks !== false) await ask(describedPermission(tool, input))
    return tool.execute(input, { ...call, directory: this.directory })
  }

  async #askForSwitches() {
    if ((await listenerAt(this.link.origin)) !== "proxy") return this.#switches
    const options = { headers: tokenHeader(this.link.token), signal: AbortSignal.timeout(PATIENCE_MS) }
    const response = await fetch(`${this.link.origin}/status/switches`, options)
    if (!response.ok) return {}
    return response.json()
  }
}
