// The `workflow` tool. The engine checks and runs the steps; this posts them and waits.
import { randomBytes } from "node:crypto"
import { setTimeout as sleep } from "node:timers/promises"

const MOST_FAILURES = 5 // in a row, each after an attempt to start the engine again
const RETRY_MS = 1000
const PROMPT_SHOWN = 100 // characters of each step's prompt, when the user is asked

const STEP = {
  type: "object",
  properties: {
    id: { type: "string" },
    prompt: { type: "string", description: "The whole task. The subagent does not see this conversation." },
    needs: { type: "array", items: { type: "string" }, description: "Ids of steps whose results it waits for and gets." },
    agent: { type: "string", description: "Default: general." },
    writes: {
      type: "boolean",
      description: "false: no edits or shell, runs alongside others. true: one such step at a time. Default: by agent.",
    },
  },
  required: ["id", "prompt"],
}

export async function workflowTool(host) {
  if (!(await host.switches()).tools) return
  await host.tool({
    name: "workflow",
    description:
      "Run steps as subagents in the order of their dependencies, and get every result. " +
      "Steps that need a failed step are skipped. Use it for work with several separate parts.",
    properties: {
      name: { type: "string", description: "A few words that tell the user what this does." },
      steps: { type: "array", items: STEP },
      parallel: { type: "integer", description: "Most steps at once. Default: 4." },
    },
    required: ["name", "steps"],
    describe,
    execute: (workflow, call) => run(host, workflow, call),
  })
}

function describe({ name, steps }) {
  if (!Array.isArray(steps)) throw new Error("`steps` must be a list of steps.")
  const lines = steps.map((step) => `${label(step)}: ${shortened(String(step?.prompt))}`)
  return `${name}, in ${steps.length} ${steps.length === 1 ? "step" : "steps"}. ${lines.join(" | ")}`
}

function label(step) {
  return step?.agent ? `${step.id} (${step.agent})` : step?.id
}

function shortened(prompt) {
  return prompt.length > PROMPT_SHOWN ? `${prompt.slice(0, PROMPT_SHOWN)}…` : prompt
}

async function run(host, workflow, { session, agent, directory, signal }) {
  // The id is ours, so that a repeated post starts nothing twice and an abort can name a post that got no answer.
  const id = randomBytes(5).toString("hex")
  try {
    await persistently(host, "/workflows/call", { id, workflow, session, agent, directory }, signal)
    let shown
    for (;;) {
      const { report, progress } = await persistently(host, "/workflows/wait", { id }, signal)
      if (report) return report
      if (progress !== shown) host.show({ message: progress }).catch(() => {})
      shown = progress
    }
  } catch (error) {
    const cancelled = host.engine.call("/jobs/cancel", { id }).catch(() => {})
    if (signal?.aborted) await cancelled
    throw error
  }
}

// Outlasts a restart of the engine. A refusal is final.
async function persistently(host, path, body, signal) {
  for (let failures = 1; ; failures++) {
    try {
      return await host.engine.call(path, body, { signal })
    } catch (error) {
      if (error.status || signal?.aborted || failures === MOST_FAILURES) throw error
      await sleep(RETRY_MS, undefined, { signal })
    }
  }
}
