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
}
