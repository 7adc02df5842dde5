// The jobs engine's API. Its address and secret are in a file that exists only while it runs.
import { existsSync } from "node:fs"
import { readFile } from "node:fs/promises"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { bypassWebProxy } from "./address.js"

const PATIENCE_MS = 60_000
const WATCH_MS = 1_000
const LOOPBACK = "http://127.0.0.1"

export class Engine {
  constructor(installation) {
    this.installation = installation
  }

  get #addressFile() {
    return join(this.installation.jobsFolder, "engine.json")
  }

  // Gives the JSON answer, or throws the engine's complaint. Starts the engine if need be.
  async call(path, body, { signal } = {}) {
    if (!(await this.isRunning())) await this.installation.run(["start-engine"], { signal })
    return this.callIfRunning(path, body, { signal })
  }

  async isRunning() {
    return this.callIfRunning("/engine/ping").then(() => true, () => false)
  }

  // The same as `call`, but throws if there is no engine.
  async callIfRunning(path, body = {}, { signal } = {}) {
    const { port, secret, pid } = JSON.parse(await readFile(this.#addressFile, "utf8"))
    process.kill(pid, 0) // throws if a killed engine left the file behind; its port may be another program's by now
    bypassWebProxy(LOOPBACK)
    const response = await fetch(`${LOOPBACK}:${port}${path}`, {
      method: "POST",
      headers: { authorization: `Bearer ${secret}`, "content-type": "application/json" },
      body: JSON.stringify(body),
      signal: AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), signal].filter(Boolean)),
    })
    const answer = await response.json()
    if (response.ok) return answer
    const { status } = response
    throw Object.assign(new Error(answer?.error?.message ?? `the jobs engine answered ${status}`), { status })
  }

  // Runs `work` again and again, a second apart, whenever there is an engine. It keeps no process from exiting.
  async whileRunning(stopped, work) {
    while (!stopped.aborted && this.installation.jobsFolder) {
      if (existsSync(this.#addressFile)) await work().catch(() => {})
      await sleep(WATCH_MS, undefined, { ref: false })
    }
  }
}
