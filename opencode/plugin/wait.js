// Lets a turn that found every route spent go on when one returns.
//
// In a terminal the turn ends, and a job in the engine starts it again. `opencode run` would exit at that end, so
// there the turn is held open instead: see hold.js.
import { isMainThread } from "node:worker_threads"
import { Holds, spentStatus } from "./hold.js"
import { Terminals } from "./terminals.js"

const WAIT_HEADER = "x-tokenweir-wait"
const OFFER = "/weir wait"
const RETRIES_BEFORE_HOLDING = 4 // where another route had a passing fault, which a retry may mend

function wasAskedFor() {
  return process.env.TOKENWEIR_WAIT === "1"
}

function isOn(status) {
  return wasAskedFor() || status.resumes
}

// A subagent's failure goes to its parent, whose own next request is the one to wait.
function isForWaiting(status) {
  return Boolean(status?.spent) && !status.parent
}

function promise(status) {
  return `This turn will go on by itself ${status.when}.`
}

function addJob(host, session, automatic) {
  const port = Number(new URL(host.link.origin).port) || undefined
  return host.engine.call("/resume/add", { session, directory: host.directory, port, automatic })
}

// `error` is as OpenCode has it. A provider's own error, passed on whole, has no word on waiting.
async function turnFailed(host, session, error) {
  const status = await spentStatus(host.link, session)
  if (!isForWaiting(status)) return
  const wasTold = JSON.stringify(error ?? "").includes("by itself")
  try {
    if (isOn(status)) {
      const { waiting, reason } = await addJob(host, session, true)
      if (!waiting && reason) throw new Error(reason)
      if (waiting && !wasTold) await host.show({ message: promise(status) })
    } else if (!wasTold) {
      await host.show({ message: `To have this turn go on by itself ${status.when}, type ${OFFER}.` })
    }
  } catch (failure) {
    await host.show({ message: `This turn cannot go on by itself: ${failure.message}`, variant: "warning" })
  }
}

// Holds a retry, if the session is to wait.
async function holdIfSpent(host, holds, session, attempt, terminals) {
  const status = await spentStatus(host.link, session)
  if (!isForWaiting(status) || !isOn(status)) return false
  if (status.may_pass && attempt <= RETRIES_BEFORE_HOLDING) return false
  if (await terminals?.show(session)) return false
  await holds.hold(session, status)
  return true
}

// Version 1 has no hook on a retry, but asks for headers again before each.
function holdInVersion1(host, holds) {
  const retries = new Map()
  host.onEvent(({ type, properties }) => {
    if (type !== "session.status") return
    if (properties.status.type === "retry") retries.set(properties.sessionID, properties.status.attempt)
    if (properties.status.type === "idle") holds.release(properties.sessionID)
  })
  host.hook("chat.params", async ({ sessionID, agent }) => {
    const attempt = retries.get(sessionID)
    if (agent === "title" || !retries.delete(sessionID)) return
    await holdIfSpent(host, holds, sessionID, attempt)
  })
}

async function waitInVersion2(host, holds) {
  const held = new Set() // these have had their waits, and nobody is there to see a job's turn
  const terminals = new Terminals()
  await terminals.register(host.context)
  await host.hook("retry", async (event) => {
    if (event.agent === "title") return
    if (!(await holdIfSpent(host, holds, event.sessionID, event.attempt, terminals))) return
    held.add(event.sessionID)
    event.decision = { retry: true, delay: 0 }
  })
  await host.hook("prompt", ({ sessionID }) => holds.release(sessionID))
  host.onEvent(({ type, data }) => {
    if (!/^session\.execution\.(succeeded|failed|interrupted)$/.test(type)) return
    holds.release(data.sessionID)
    const wasHeld = held.delete(data.sessionID)
    if (type.endsWith("failed") && !wasHeld) return turnFailed(host, data.sessionID, data.error)
  })
}

// In version 1, `opencode run` is the very process that loads the plugin. The terminal loads it in a worker.
function isRunOfVersion1(host) {
  return host.version === 1 && isMainThread && process.argv.slice(2).includes("run")
}

export async function wait(host) {
  if (process.env.TOKENWEIR_UNATTENDED) return // the job that owns this server does its own waiting
  const holds = new Holds(host)
  const words = ["offer", wasAskedFor() && "on", isRunOfVersion1(host) && "retry"]
  host.link.featureHeaders[WAIT_HEADER] = words.filter(Boolean).join(" ")
  if (host.version === 2) return waitInVersion2(host, holds)
  if (isRunOfVersion1(host)) return holdInVersion1(host, holds)
  host.onEvent(({ type, properties }) => {
    if (type !== "session.error" || !properties.sessionID) return
    turnFailed(host, properties.sessionID, properties.error).catch(() => {})
  })
}

export const WAIT_SUBCOMMAND = {
  name: "wait",
  description: "go on with this turn when a route returns; `/weir wait cancel` takes that back",
  async run(host, { session, words }) {
    if (words.join(" ") === "cancel") {
      const { cancelled } = await host.engine.call("/resume/cancel", { session })
      return cancelled ? "This turn will not go on by itself." : "This session was not waiting."
    }
    if (words.length) throw new Error("Type /weir wait, or /weir wait cancel.")
    const { when } = await addJob(host, session, false)
    return `${promise({ when })} Keep OpenCode open. A new prompt cancels the wait.`
  },
}
