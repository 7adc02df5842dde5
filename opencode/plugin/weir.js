// `/weir SUBCOMMAND`: answers the user with no call to a model and no message in the history.
import { ask } from "./weir-ask.js"
import { jobs } from "./weir-jobs.js"
import { RELAYED, signRequests } from "./weir-proxy.js"
import { WAIT_SUBCOMMAND } from "./wait.js"

// Each is `{name, description, run}`. `run(host, {session, words, text})` gives the text to show, or throws.
// `text` is what follows the subcommand, as it was typed, and `words` is the same split at spaces.
const SUBCOMMANDS = [
  ...RELAYED,
  ask,
  jobs,
  WAIT_SUBCOMMAND,
]

function help() {
  return SUBCOMMANDS.map(({ name, description }) => `/weir ${name}: ${description}`).join("\n")
}

async function answer(host, session, typed) {
  const [name, ...words] = typed.trim().split(/\s+/)
  if (!name || name === "help") return { message: help() }
  const subcommand = SUBCOMMANDS.find((candidate) => candidate.name === name.toLowerCase())
  if (!subcommand) return { message: `There is no /weir ${name}.\n${help()}`, variant: "warning" }
  try {
    return { message: await subcommand.run(host, { session, words, text: typed.trim().slice(name.length).trimStart() }) }
  } catch (error) {
    return { message: error.message, variant: "warning" }
  }
}

export async function weir(host) {
  signRequests(host.link)
  await host.command({
    name: "weir",
    description: `tokenweir: ${SUBCOMMANDS.map(({ name }) => name).join(", ")}`,
    execute: async (session, typed) => host.answer(session, typed, await answer(host, session, typed)),
  })
}
