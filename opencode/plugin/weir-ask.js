// `/weir ask PROMPT`: one question for the best free model, in a child session that can only read.
import { relay } from "./weir-proxy.js"

const AUTO = "auto"
const AUTO_TITLE = "auto (tokenweir)" // other providers have an `auto` of their own
const AGENT = "general"
const READING_TOOLS = ["read", "grep", "glob"]
const TITLE_CHARACTERS = 60
const PATIENCE_MINUTES = 5

// As `[tool, pattern, effect]`; the last that fits wins. Reading keeps the user's rules, and nothing asks.
function readOnly(usersRules, shell) {
  const reading = READING_TOOLS.flatMap((tool) =>
    usersRules
      .filter(([name]) => name === tool || name === "*")
      .map(([, pattern, effect]) => [tool, pattern, effect === "allow" ? "allow" : "deny"]),
  )
  // With no command allowed, OpenCode would drop the shell tool, and some free services expect to see it.
  return [["*", "*", "deny"], ...reading, [shell, "pwd", "allow"]]
}

function textOf(parts = []) {
  return parts.flatMap(({ type, text }) => (type === "text" ? [text] : [])).join("\n")
}

function childrenVersion1({ client }) {
  return {
    async models() {
      const { providers } = (await client.config.providers()).data
      return providers.flatMap(({ id, models }) => (models[AUTO] ? [{ ...models[AUTO], providerID: id }] : []))
    },
    async open(parentID, title) {
      const rules = (await client.app.agents()).data.find(({ name }) => name === AGENT)?.permission ?? []
      const limited = readOnly(rules.map((rule) => [rule.permission, rule.pattern, rule.action]), "bash")
      const permission = limited.map(([tool, pattern, action]) => ({ permission: tool, pattern, action }))
      return (await client.session.create({ body: { parentID, title, permission }, throwOnError: true })).data.id
    },
    async answer(id, text, providerID) {
      const body = { agent: AGENT, model: { providerID, modelID: AUTO }, parts: [{ type: "text", text }] }
      const { data, error } = await client.session.prompt({ path: { id }, body })
      const failure = error ?? data.info.error
      if (failure) throw new Error(failure.data?.message ?? failure.name)
      return textOf(data.parts)
    },
    stop: (id) => client.session.abort({ path: { id } }),
  }
}

function childrenVersion2({ context }) {
  const data = (answer) => answer?.data ?? answer
  return {
    models: async () => data(await context.model.list()),
    async open(parentID, title, providerID) {
      const rules = data(await context.agent.get({ agentID: AGENT })).permissions
      const limited = readOnly(rules.map((rule) => [rule.action, rule.resource, rule.effect]), "shell")
      const permissions = limited.map(([action, resource, effect]) => ({ action, resource, effect }))
      const model = { providerID, id: AUTO }
      return data(await context.session.create({ parentID, title, agent: AGENT, model, permissions })).id
    },
    async answer(sessionID, text) {
      await context.session.prompt({ sessionID, text })
      await context.session.wait({ sessionID })
      const messages = await context.session.context({ sessionID })
      const failure = messages.at(-1)?.error
      const reply = messages.findLast(({ type }) => type === "assistant")
      if (failure ?? reply?.error) throw new Error((failure ?? reply.error).message)
      return textOf(reply?.content)
    },
    stop: (sessionID) => context.session.interrupt({ sessionID }),
  }
}

// Interrupting the parent does not stop a child, so one that runs on is stopped here.
async function answerInTime(children, child, text, providerID) {
  let timer
  const late = new Promise((_, reject) => {
    timer = setTimeout(() => {
      reject(new Error(`No answer came within ${PATIENCE_MINUTES} minutes. /weir status shows which routes are down.`))
      children.stop(child).catch(() => {})
    }, PATIENCE_MINUTES * 60_000)
  })
  return Promise.race([children.answer(child, text, providerID), late]).finally(() => clearTimeout(timer))
}

export const ask = {
  name: "ask",
  description: "put one question to the best free model, outside this session's history",
  async run(host, { session, text }) {
    if (!text) throw new Error("Type /weir ask and then your question.")
    const children = host.version === 1 ? childrenVersion1(host) : childrenVersion2(host)
    // The session's own model will not do: it may be a login's, or not go through the proxy.
    const auto = (await children.models()).find(({ name }) => name === AUTO_TITLE)
    if (!auto) throw new Error(`OpenCode's list of models lacks ${AUTO_TITLE}. Run \`tokenweir setup\`, and restart.`)
    const title = `/weir ask ${text.replace(/\s+/g, " ").slice(0, TITLE_CHARACTERS).toWellFormed()}`
    const child = await children.open(session, title, auto.providerID)
    await host.show({ message: await relay(host, "before-ask", child), session })
    const answer = await answerInTime(children, child, text, auto.providerID)
    return `${answer.trim() || "The model gave no text."}\n\n${await relay(host, "after-ask", child)}`
  },
}
