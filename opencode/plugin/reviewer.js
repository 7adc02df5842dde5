// Supplies the `reviewer` agent, which the proxy calls at the end of a turn, to a user who has none.
import REVIEWER from "./reviewer.json"

const NAME = "reviewer"
const RENAMED_IN_VERSION_2 = { bash: "shell" }

function rulesVersion2(permission) {
  return Object.entries(permission).flatMap(([tool, rule]) => {
    const action = RENAMED_IN_VERSION_2[tool] ?? tool
    const effects = typeof rule === "string" ? { "*": rule } : rule
    return Object.entries(effects).map(([resource, effect]) => ({ action, resource, effect }))
  })
}

// As in OpenCode, `*` stands for any text, and a closing ` *` for any arguments or none.
function matches(pattern, text) {
  const literal = pattern.replace(/[^\w *]/g, "\\$&")
  return new RegExp(`^${literal.replaceAll("*", ".*").replace(/ \.\*$/, "( .*)?")}$`, "s").test(text)
}

function effectOn(action, resource) {
  const applies = (rule) => matches(rule.action, action) && matches(rule.resource, resource)
  return rulesVersion2(REVIEWER.permission).findLast(applies).effect
}

export async function reviewer(host) {
  if (!["risky", "always"].includes((await host.switches()).review)) return
  if (host.version === 1) {
    host.hook("config", (config) => {
      config.agent ??= {}
      const own = config.agent[NAME]
      // An entry with no prompt, such as one that only picks a model, adjusts ours, but cannot let it write.
      if (own?.prompt) return
      config.agent[NAME] = { ...REVIEWER, ...own, permission: structuredClone(REVIEWER.permission) }
    })
    return
  }
  await host.context.agent.transform((agents) => {
    if (agents.get(NAME)?.system) return
    const { description, mode, steps, prompt, permission } = REVIEWER
    agents.update(NAME, (agent) => {
      Object.assign(agent, { mode, system: prompt })
      agent.description ??= description
      agent.steps ??= steps
      agent.permissions.push(...rulesVersion2(permission))
    })
  })
  // OpenCode 2 puts the user's general rules after ours, so that an `allow` there would let it write.
  await host.context.permission.hook("evaluate", async (event) => {
    if (event.agent !== NAME) return
    const { data } = await host.context.agent.get({ agentID: NAME })
    if (data.system !== REVIEWER.prompt) return
    if (event.resources.some((resource) => effectOn(event.action, resource) === "deny")) event.effect = "deny"
  })
}
