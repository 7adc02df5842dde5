// What the plugin does besides describing requests. A feature is a function that is given the `Host` once, at start.
import { bridge } from "./bridge.js"
import { effortTool } from "./effort-tool.js"
import { wait } from "./wait.js"
import { hooks } from "./hooks.js"
import { keepProxy } from "./keeper.js"
import { reviewer } from "./reviewer.js"
import { scheduleTool } from "./schedule-tool.js"
import { shellRules } from "./shell-rules.js"
import { weir } from "./weir.js"
import { workflowTool } from "./workflow-tool.js"

const FEATURES = [
  keepProxy,
  effortTool,
  scheduleTool,
  wait,
  hooks,
  reviewer,
  shellRules,
  weir,
  bridge,
  workflowTool,
]

export async function startFeatures(host) {
  for (const feature of FEATURES) await feature(host)
}
