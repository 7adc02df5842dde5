// The `Host` in OpenCode 1, where a plugin is one object of hooks.
import { Host } from "./host.js"

export class HostVersion1 extends Host {
  version = 1
  #handlers = new Map()
  #tools = {}
  #config = {}

  constructor(link, directory, client) {
    super(link, directory)
    this.client = client
    this.hook("dispose", () => this.stop())
  }

  hook(name, handler) {
    this.#handlers.set(name, [...(this.#handlers.get(name) ?? []), handler])
  }

  onEvent(handler) {
    this.hook("event", ({ event }) => handler(event))
  }

  command({ name, description, execute }) {
    const entry = { description, template: `/${name}` }
    let isOurs = false
    this.hook("config", (config) => {
      config.command ??= {}
      config.command[name] ??= entry
      isOurs = config.command[name].template === entry.template
    })
    this.hook("command.execute.before", async ({ command, sessionID, arguments: typed }) => {
      if (command !== name || !isOurs) return
      await execute(sessionID, typed)
      // Only an error keeps OpenCode 1 from calling the model. Its terminal does not show it.
      throw new Error(`/${name} was answered by tokenweir.`)
    })
  }

  tool(tool) {
    const { name, description, properties, required } = tool
    const execute = (input, { sessionID, agent, abort, ask }) => {
      const call = { session: sessionID, agent, signal: abort }
      const askUser = (described) => {
        const permission = this.#isSettled(name, agent) ? name : described
        // No "always": it would save the name as a pattern, in which the model could have put a `*`.
        return ask({ permission, patterns: ["*"], always: [], metadata: {} })
      }
      return this.perform(tool, input, call, askUser)
    }
    this.#tools[name] = { description, args: properties, execute }
    if (required) {
      this.hook("tool.definition", ({ toolID }, output) => {
        if (toolID === name) output.jsonSchema = { type: "object", properties, required }
      })
    }
    if (tool.asks !== false) this.hook("config", (config) => this.#askByDefault(config, name))
  }

  #askByDefault(config, name) {
    if (typeof config.permission === "string") config.permission = { "*": config.permission }
    config.permission = { ...config.permission, [`${name}: *`]: "ask" }
    this.#config = config
  }

  // Whether the user's config allows or denies the tool by its name.
  #isSettled(name, agent) {
    const rule = this.#config.agent?.[agent]?.permission?.[name] ?? this.#config.permission?.[name]
    return ["allow", "deny"].includes(rule)
  }

  // What `server` returns to OpenCode.
  hooks() {
    const hooks = { tool: this.#tools }
    for (const [name, handlers] of this.#handlers) {
      hooks[name] = async (input, output) => {
        for (const handler of handlers) await handler(input, output)
      }
    }
    return hooks
  }
}
