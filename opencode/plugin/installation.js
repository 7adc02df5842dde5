// Runs tokenweir itself. Where it is comes from `run` or `setup`, and never from the proxy, which may be another's.
import { execFile, spawn } from "node:child_process"
import { existsSync, readFileSync } from "node:fs"
import { homedir } from "node:os"
import { text } from "node:stream/consumers"

const PATIENCE_MS = 90_000
const LARGEST_OUTPUT = 10_000_000 // bytes

// `{command, jobsFolder, variables, plugin}`, or nothing if the user listed the plugin by hand.
function read() {
  try {
    const { TOKENWEIR_INSTALLATION } = process.env
    return JSON.parse(TOKENWEIR_INSTALLATION || readFileSync(new URL("installation.json", import.meta.url), "utf8"))
  } catch {
    return undefined
  }
}

function expanded(path) {
  return path.replace(/^~(?=\/)/, homedir)
}

function gone(program) {
  return new Error(
    `tokenweir is no longer installed for ${program}. Install it and run \`tokenweir setup\` again, ` +
      "or remove its plugin and baseURLs from OpenCode's config.",
  )
}

function failure(program, complaint, otherwise) {
  if (/No module named '?tokenweir/.test(complaint)) return gone(program)
  return new Error(complaint.trim().replace(/^tokenweir: /, "") || otherwise)
}

export class Installation {
  #found = read()

  get jobsFolder() {
    return this.#found && expanded(this.#found.jobsFolder)
  }

  // The digest of the plugin's files, as they were when this copy was made.
  get plugin() {
    return this.#found?.plugin
  }

  // Gives what the command printed, or throws its complaint. Private text goes in `input`: arguments are public.
  run(words, { input = "", cwd, signal, timeout = PATIENCE_MS } = {}) {
    if (!this.#found) return Promise.reject(new Error("Start OpenCode with `tokenweir run`, or run `tokenweir setup`."))
    const [program, ...start] = this.#found.command
    const env = { ...process.env, ...this.#found.variables }
    const options = { cwd, env, signal, timeout, maxBuffer: LARGEST_OUTPUT }
    return new Promise((resolve, reject) => {
      const child = execFile(expanded(program), [...start, ...words], options, (error, output, complaint) => {
        if (!error) resolve(output)
        else if (error.code === "ENOENT") reject(gone(program))
        else reject(failure(program, complaint, error.message))
      })
      child.stdin.on("error", () => {}) // it may end without reading
      child.stdin.end(input)
    })
  }

  // The same, for a command that limits its own time and must outlive OpenCode, which ends its server's process group.
  async runDetached(words, cwd, variables = {}) {
    if (!this.#found) return this.run(words)
    const [program, ...start] = this.#found.command
    if (!existsSync(expanded(program))) throw gone(program)
    const env = { ...process.env, ...variables, ...this.#found.variables }
    const options = { cwd, env, detached: true, stdio: "pipe" }
    const child = spawn(expanded(program), [...start, ...words], options)
    const ended = new Promise((resolve, reject) => child.on("exit", resolve).on("error", reject))
    const [status, output, complaint] = await Promise.all([ended, text(child.stdout), text(child.stderr)])
    if (status !== 0) throw failure(program, complaint, `it ended with status ${status}`)
    return output
  }
}
