// The `Host` in OpenCode 2's server.
import { Host } from "./host.js"

export class HostVersion2 extends Host {
  version = 2
  #listeners = []

  constructor(link, context) {
    super(link, context.location?.directory)
    this.context = context
    this.#watch().catch(() => {})
  }

  hook(name, handler) {
    return this.context.session.hook(name, handler)
  }

  onEvent(handler) {
    this.#listeners.push(handler)
  }

  command({ name, description, execute }) {
    const command = { name, description, execute: ({ sessionID, prompt }) => execute(sessionID, prompt?.text ?? "") }
    return this.context.command.transform((commands) => commands.add(command))
  }

  async tool(tool) {
    const { name, description, properties, required = Object.keys(properties) } = tool
    const execute = async (input, { sessionID, agent, messageID, id, signal }) => {
      const request = { sessionID, agent, resources: ["*"], source: { type: "tool", messageID, id } }
      const askUser = async (described) => {
        const action = (await this.#isSettled(name, agent)) ? name : described
        await this.context.permission.assert({ ...request, action })
      }
      return { content: await this.perform(tool, input, { session: sessionID, agent, signal }, askUser) }
    }
    const input = { type: "object", properties, required }
    await this.context.tool.transform((tools) => {
      tools.add({ name, description, input, options: { codemode: false }, execute })
    })
    if (tool.asks === false) return
    await this.context.permission.hook("evaluate", (event) => {
      if (event.action.startsWith(`${name}: `) && event.effect === "allow") event.effect = "ask"
    })
  }

  // Whether the user's config allows or denies the tool by its name.
  async #isSettled(name, agentID) {
    const { data } = await this.context.agent.get({ agentID })
    const rule = data.permissions.findLast(({ action }) => action === name)
    return ["allow", "deny"].includes(rule?.effect)
  }

  async #watch() {
    for await (const event of this.context.event.subscribe({ signal: this.stopped })) {
      // One feature's fault or delay must not keep events from the others.
      for (const listener of this.#listeners) Promise.resolve(event).then(listener).catch(() => {})
    }
  }
}
