// Keeps the rules of `setup --permissions` safe where OpenCode's own check falls short. Without those rules, it is idle.
//
// Neither version checks an assignment, as in `export GIT_EXTERNAL_DIFF=x; git diff`, and version 1 misses the
// redirection in `ls && echo x > file`. Such a line gets a first command that does nothing, and that the rules ask about.
import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { homeFolder } from "./files.js"
import UNSEEN from "./unseen-effects.json"

const LAST_RULE = `${UNSEEN.marker}*`

function rulesAreInstalled() {
  const folder = join(homeFolder("XDG_CONFIG_HOME", ".config"), "opencode")
  const files = ["config.json", "opencode.json", "opencode.jsonc"].map((name) => join(folder, name))
  return files.some((file) => existsSync(file) && readFileSync(file, "utf8").includes(LAST_RULE))
}

function mark(input, unseen) {
  if (typeof input?.command !== "string" || input.command.startsWith(`${UNSEEN.marker}\n`)) return
  if (unseen.test(input.command)) input.command = `${UNSEEN.marker}\n${input.command}`
}

// Version 1 merges a project's rule for `"*"` into the place of the global one, where our rules would outrank it.
function yieldToProject({ permission }) {
  const rules = permission?.bash
  if (!rules?.[LAST_RULE]) return
  const effect = rules["*"] ?? permission["*"]
  const patterns = Object.keys(rules)
  for (const pattern of patterns.slice(patterns.indexOf("*") + 1, patterns.indexOf(LAST_RULE) + 1)) {
    // A pattern with no wildcard may be the project's too, so it is never loosened.
    if (effect === "deny" || (effect === "allow" && pattern.endsWith("*"))) rules[pattern] = effect
  }
}

export async function shellRules(host) {
  if (!rulesAreInstalled()) return
  const unseen = new RegExp(UNSEEN[`version${host.version}`])
  if (host.version === 1) {
    host.hook("config", yieldToProject)
    host.hook("tool.execute.before", ({ tool }, { args }) => tool === "bash" && mark(args, unseen))
  } else {
    await host.context.tool.hook("execute.before", ({ tool, input }) => {
      if (tool === "shell") mark(input, unseen)
    })
  }
}
