// The hooks for OpenCode 1.
import { TOKEN_HEADER, bypassWebProxy, place } from "./address.js"
import { startFeatures } from "./features.js"
import { HostVersion1 } from "./host-version1.js"
import { Link } from "./link.js"
import { LoginsVersion1 } from "./logins-version1.js"
import { startVersion1, titleModelVersion1 } from "./start.js"

const EFFORT_OPTIONS = ["reasoningEffort", "reasoning_effort", "reasoning", "thinking", "thinkingConfig", "effort"]

// OpenCode 1 obeys ANTHROPIC_BASE_URL and the like only where there is no `baseURL`. With the one that `setup` wrote,
// a gateway's key would go to the usual host.
function obeyAddressVariables(config, origin, addressVariables = {}) {
  for (const [id, { variable, usual }] of Object.entries(addressVariables)) {
    const options = config.provider?.[id]?.options
    const address = process.env[variable]
    if (!address || place(options?.baseURL) !== place(origin)) continue
    if ([place(usual), place(origin)].includes(place(address))) continue
    options.baseURL = address
    delete options.headers?.[TOKEN_HEADER]
  }
}

export async function server({ client, worktree, directory }, options) {
  // `tokenweir run` set these for OpenCode's own start, which is over; the agent's commands must not inherit them.
  for (const name of process.env.TOKENWEIR_STARTUP_VARIABLES?.split(",") ?? []) delete process.env[name]
  const link = new Link(options, (body) => client.tui.showToast({ body }), [worktree, directory])
  bypassWebProxy(link.origin)
  const logins = new LoginsVersion1(link)
  let agents = {}
  let ownProvider
  let startingModel
  const hooks = {
    config: async (config) => {
      agents = config.agent ?? {}
      obeyAddressVariables(config, link.origin, options?.addressVariables)
      ownProvider = startVersion1(config, options?.autoProvider)
      startingModel = config.model
    },
    // Only now can OpenCode be asked which of that provider's models it would have taken.
    "chat.message": async ({ model, sessionID }, { message }) => {
      if (model || !ownProvider || `${message.model.providerID}/${message.model.modelID}` !== startingModel) return
      const earlier = await client.session.messages({ path: { id: sessionID }, query: { limit: 1 } })
      const modelID = (await client.config.providers()).data?.default[ownProvider]
      if (modelID && !earlier.data?.length) message.model = { providerID: ownProvider, modelID }
    },
    "experimental.provider.small_model": async ({ provider }, output) => {
      output.model ??= titleModelVersion1(provider)
    },
    "chat.headers": async ({ sessionID, agent, model, provider, message }, output) => {
      const configured = { ...model.options, ...agents[agent], ...agents[agent]?.options }
      const call = {
        baseURL: provider.options?.baseURL || model.api?.url,
        session: sessionID,
        role: agent,
        provider: model.providerID,
        model: model.id,
        effortPicked: model.variants?.[message.model?.variant] || EFFORT_OPTIONS.some((key) => key in configured),
        token: provider.options?.headers?.[TOKEN_HEADER],
      }
      logins.expect(call, model.api?.id)
      Object.assign(output.headers, await link.headers(call))
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.idle") link.toasts.announce(properties.sessionID)
      if (type === "message.part.updated" && properties.part.type === "step-finish") {
        link.toasts.announce(properties.part.sessionID)
        logins.stepEnded(properties.part.sessionID)
      }
    },
  }
  const host = new HostVersion1(link, directory, client)
  for (const [name, handler] of Object.entries(hooks)) host.hook(name, handler)
  await startFeatures(host)
  return host.hooks()
}
