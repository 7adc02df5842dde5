// The subcommands that the proxy answers: see proxy/weir/.
import { randomUUID } from "node:crypto"
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { homedir } from "node:os"
import { dirname, join } from "node:path"
import { tokenHeader } from "./address.js"

const CHOOSER_HEADER = "x-tokenweir-chooser"
const PATIENCE_MS = 10_000

// It is in a file, so that choices outlast OpenCode, and in no variable, which the agent's shell would inherit.
function chooserKey() {
  const file = join(process.env.XDG_STATE_HOME || join(homedir(), ".local/state"), "opencode/tokenweir-chooser")
  const fresh = randomUUID()
  try {
    mkdirSync(dirname(file), { recursive: true })
    writeFileSync(file, fresh, { flag: "wx", mode: 0o600 })
  } catch {
    // It is there already, or the disk is read-only.
  }
  try {
    return readFileSync(file, "utf8").match(/[\w-]+/)[0]
  } catch {
    return fresh
  }
}

// The proxy applies a choice only to requests that carry the key with which it was made.
export function signRequests(link) {
  link.featureHeaders[CHOOSER_HEADER] = chooserKey()
}

// Gives the proxy's answer, or throws its complaint.
export async function relay({ link }, subcommand, session, argument = "") {
  const response = await fetch(`${link.origin}/status/weir`, {
    method: "POST",
    headers: { ...tokenHeader(link.token), [CHOOSER_HEADER]: link.featureHeaders[CHOOSER_HEADER] },
    body: JSON.stringify({ subcommand, session, argument }),
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Error(`The proxy at ${link.origin} does not answer. Run \`tokenweir doctor\`.`)
  })
  if (response.status === 404) throw new Error("The proxy is older than this plugin. Restart it.")
  const { text, error } = await response.json().catch(() => ({}))
  if (text) return text
  throw new Error(error?.message ?? error ?? `The proxy answered with status ${response.status}.`)
}

const DESCRIPTIONS = {
  status: "who answers, and what was sent, spent and saved",
  models: "the best free models",
  use: "send this session to ID, auto or default",
  mode: "prune this session: off, watch, balanced, lean or default",
  race: "try N routes at once, or off",
  cuts: "what pruning took from this session",
  reset: "end the cooldowns of every route, or of ID",
}

export const RELAYED = Object.entries(DESCRIPTIONS).map(([name, description]) => ({
  name,
  description,
  run: (host, { session, words }) => relay(host, name, session, words.join(" ")),
}))
