// tokenweir's plugin. OpenCode 1 calls `server` and OpenCode 2 calls `setup`; both drive one `Link`.
import { Gateways } from "./gateways.js"
import { NOTICES } from "./notices.js"
import { keepTitlesVersion2, startVersion1, startVersion2, titleModelVersion1 } from "./start.js"

const SIDE_ROLES = ["title", "compaction"]
const EFFORT_OPTIONS = ["reasoningEffort", "reasoning_effort", "reasoning", "thinking", "effort"]
const TOKEN_HEADER = "x-tokenweir-token"
const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"]
const NOTICE_MS = 10_000
const PATIENCE_MS = 3_000
const TITLE_LEAD_SECONDS = 10 // a title call may go out before the first step, and take the mark
const REMEMBERED_SESSIONS = 500

const EFFORT_TOOL = {
  name: "request_effort",
  description: "Ask to think harder on your next steps. Use it only when stuck or before a difficult decision.",
  properties: { reason: { type: "string", description: "Why, in one sentence." } },
  answer: "Noted. Continue.",
}

function place(url) {
  if (!URL.canParse(url)) return undefined
  const { protocol, hostname, port } = new URL(url)
  return `${protocol}//${LOOPBACK.includes(hostname) ? "localhost" : hostname}:${port}`
}

// The proxy marks one attempt of a session whose named model may train.
function privacyNotice(asked, attempts) {
  const recent = attempts.filter(({ time }) => time >= asked.since - TITLE_LEAD_SECONDS)
  const mark = recent.flatMap(({ marks }) => marks).findLast(({ kind }) => kind === "privacy")
  if (!mark || mark.text === asked.warnedOf) return undefined
  asked.warnedOf = mark.text
  return { text: mark.text, warns: true }
}

// A spending cap that is near or reached, unless this OpenCode has shown that already.
function capNotices(asked, notices = [], shown) {
  const fresh = notices.filter(({ time, text }) => time >= asked.since - TITLE_LEAD_SECONDS && !shown.has(text))
  for (const { text } of fresh) shown.add(text)
  return fresh.map(({ text }) => ({ text, warns: true }))
}

// Whether the latest answer came from another model than the one before it, or than the one asked for.
function changeOfModel(asked, attempts) {
  const answer = attempts.findLast(({ outcome, role }) => outcome === "ok" && !SIDE_ROLES.includes(role))
  if (!answer || answer.time < asked.since || answer.route === asked.answeredBy) return undefined
  const failover = answer.marks.find(({ kind }) => kind === "failover")
  const expected = !asked.answeredBy && !failover && [answer.route, answer.model].includes(asked.model)
  asked.answeredBy = answer.route
  if (expected) return undefined
  const text = `Now answering: ${answer.route}${failover ? `\nSwitched ${failover.text}` : ""}`
  return { text, warns: Boolean(failover) }
}

// Names the repository or else the working folder. Outside a repository, OpenCode gives a file system's top as the root.
function projectHeader(folders) {
  const folder = folders.find((path) => typeof path === "string" && !/^([a-z]:)?[\\/]*$/i.test(path))
  return folder ? { "x-tokenweir-project": encodeURIComponent(folder.toWellFormed()) } : {}
}

class Link {
  #sessions = new Map()
  #capsShown = new Set()

  constructor(options, show, folders) {
    const { TOKENWEIR_ORIGIN, TOKENWEIR_PORT, TOKENWEIR_EFFORT_TOOL } = process.env
    this.origin = TOKENWEIR_ORIGIN || options?.origin || `http://127.0.0.1:${TOKENWEIR_PORT || 8437}`
    this.offersEffortTool = TOKENWEIR_EFFORT_TOOL === "1" || options?.effortTool === true
    this.gateways = new Gateways(this.origin, options?.gateways)
    this.show = show
    this.project = projectHeader(folders)
  }

  // The headers to add to a request: none, unless it goes to the proxy.
  async headers({ baseURL, session, role, provider, model, effortPicked, token }) {
    if (!place(baseURL) || place(baseURL) !== place(this.origin)) return {}
    await this.gateways.confirm(provider, token ? { [TOKEN_HEADER]: token } : {})
    if (!SIDE_ROLES.includes(role)) this.#asked(session, provider, model, token)
    return {
      // An agent's name may hold characters that a header cannot.
      "x-tokenweir-role": role.replace(/[^ -~]/gu, "_"),
      "x-tokenweir-effort": effortPicked && role !== "title" ? "user" : "default",
      ...this.project,
    }
  }

  #asked(session, provider, model, token) {
    const known = this.#sessions.get(session)
    const same = known?.provider === provider && known?.model === model
    this.#sessions.delete(session)
    this.#sessions.set(session, same ? known : { provider, model, token, since: Date.now() / 1000 })
    if (this.#sessions.size > REMEMBERED_SESSIONS) this.#sessions.delete(this.#sessions.keys().next().value)
  }

  // Shows what the proxy has noted about the session since the last step.
  async announce(session) {
    const asked = this.#sessions.get(session)
    if (!asked) return
    try {
      const response = await fetch(`${this.origin}/status/sessions/${encodeURIComponent(session)}`, {
        headers: asked.token ? { [TOKEN_HEADER]: asked.token } : {},
        signal: AbortSignal.timeout(PATIENCE_MS),
      })
      const { attempts, cap_notices } = await response.json()
      // One toast for all, since a second would replace the first.
      const notices = [privacyNotice(asked, attempts), changeOfModel(asked, attempts)].filter(Boolean)
      notices.push(...capNotices(asked, cap_notices, this.#capsShown))
      if (!notices.length) return
      const message = notices.map(({ text }) => text).join("\n")
      const variant = notices.some(({ warns }) => warns) ? "warning" : "info"
      await this.show({ title: "tokenweir", message, variant, duration: NOTICE_MS })
    } catch {
      // A notice is never worth interrupting the session for.
    }
  }
}

// OpenCode 1 would hand HTTP_PROXY even a request for this machine, with its key and prompt in the clear.
function bypassWebProxy(origin) {
  const { env } = process
  if (!(env.http_proxy || env.HTTP_PROXY) || !place(origin)) return
  const exempt = env.no_proxy || env.NO_PROXY
  const { hostname } = new URL(origin)
  if (exempt === "*" || exempt?.split(",").includes(hostname)) return
  env.no_proxy = env.NO_PROXY = exempt ? `${exempt},${hostname}` : hostname
}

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

async function server({ client, worktree, directory }, options) {
  // `tokenweir run` set these for OpenCode's own start, which is over; the agent's commands must not inherit them.
  for (const name of process.env.TOKENWEIR_STARTUP_VARIABLES?.split(",") ?? []) delete process.env[name]
  const link = new Link(options, (body) => client.tui.showToast({ body }), [worktree, directory])
  bypassWebProxy(link.origin)
  const { name, description, properties, answer } = EFFORT_TOOL
  let agents = {}
  let ownProvider
  let startingModel
  return {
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
      const request = {
        baseURL: provider.options?.baseURL || model.api?.url,
        session: sessionID,
        role: agent,
        provider: model.providerID,
        model: model.id,
        effortPicked: model.variants?.[message.model?.variant] || EFFORT_OPTIONS.some((key) => key in configured),
        token: provider.options?.headers?.[TOKEN_HEADER],
      }
      Object.assign(output.headers, await link.headers(request))
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.idle") link.announce(properties.sessionID)
      if (type === "message.part.updated" && properties.part.type === "step-finish") {
        link.announce(properties.part.sessionID)
      }
    },
    tool: link.offersEffortTool ? { [name]: { description, args: properties, execute: async () => answer } } : {},
  }
}

async function setup(context) {
  const notices = await context.rpc.register(NOTICES, {})
  const folders = [context.location?.project?.directory, context.location?.directory]
  const link = new Link(context.options, (notice) => notices.events.emit("notice", notice), folders)
  await context.model.transform((models) => {
    startVersion2(models, context.options?.autoProvider)
    keepTitlesVersion2(models)
  })
  await context.session.hook("model.request", async ({ baseURL, sessionID, kind, agent, model, headers }) => {
    // The provider's own headers are added after this hook.
    const provider = await context.provider.get({ providerID: model.providerID }).catch(() => undefined)
    const request = {
      baseURL,
      session: sessionID,
      role: kind === "primary" ? agent : kind,
      provider: model.providerID,
      model: model.id,
      effortPicked: (model.variant ?? "default") !== "default",
      token: provider?.data?.headers?.[TOKEN_HEADER],
    }
    Object.assign(headers, await link.headers(request))
  })
  if (link.offersEffortTool) {
    const { name, description, properties, answer } = EFFORT_TOOL
    const input = { type: "object", properties, required: Object.keys(properties) }
    const tool = { name, description, input, options: { codemode: false }, execute: async () => ({ content: answer }) }
    await context.tool.transform((tools) => tools.add(tool))
  }
  const stopped = new AbortController()
  const watch = async () => {
    for await (const { type, data } of context.event.subscribe({ signal: stopped.signal })) {
      if (type === "session.step.ended" || type === "session.execution.succeeded") link.announce(data.sessionID)
    }
  }
  watch().catch(() => {})
  return () => stopped.abort()
}

export default { id: "tokenweir", server, setup }
