// Runs tokenweir itself. Where it is comes from `run` or `setup`, and never from the proxy, which may be another's.
import { execFile, spawn } from "node:child_process"
import { readFileSync } from "node:fs"
import { homedir } from "node:os"
import { text } from "node:stream/consumers"

const PATIENCE_MS = 90_000
const LARGEST_OUTPUT = 10_000_000 // bytes

// `{command, jobsFolder, variables}`, or nothing if the user listed the plugin by hand.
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

export class Installation {
  #found = read()

  get jobsFolder() {
    return this.#found && expanded(this.#found.jobsFolder)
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
        else if (error.code === "ENOENT") reject(new Error(`${program} is gone. Run \`tokenweir setup\` again.`))
        else reject(new Error(complaint.trim().replace(/^tokenweir: /, "") || error.message))
      })
      child.stdin.on("error", () => {}) // it may end without reading
      child.stdin.end(input)
    })
  }

  // The same, for a command that limits its own time and must outlive OpenCode, which ends its server's process group.
  async runDetached(words, cwd) {
    if (!this.#found) return this.run(words)
    const [program, ...start] = this.#found.command
    const options = { cwd, env: { ...process.env, ...this.#found.variables }, detached: true, stdio: "pipe" }
    const child = spawn(expanded(program), [...start, ...words], options)
    const ended = new Promise((resolve, reject) => child.on("exit", resolve).on("error", reject))
    const [status, output, complaint] = await Promise.all([ended, text(child.stdout), text(child.stderr)])
    if (status !== 0) throw new Error(complaint.trim().replace(/^tokenweir: /, ""))
    return output
  }
}
