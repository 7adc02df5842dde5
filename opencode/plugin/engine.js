// The jobs engine's API. Its address and secret are in a file that exists only while it runs.
import { readFile } from "node:fs/promises"
import { join } from "node:path"
import { bypassWebProxy } from "./address.js"

const PATIENCE_MS = 60_000
const LOOPBACK = "http://127.0.0.1"

export class Engine {
  constructor(installation) {
    this.installation = installation
  }

  // Gives the JSON answer, or throws the engine's complaint. Starts the engine if need be.
  async call(method, path, body, { signal } = {}) {
    if (!(await this.isRunning())) await this.installation.run(["jobs", "start"], { signal })
    return this.callIfRunning(method, path, body, { signal })
  }

  async isRunning() {
    return this.callIfRunning("GET", "/health").then(() => true, () => false)
  }

  // The same as `call`, but throws if there is no engine.
  async callIfRunning(method, path, body, { signal } = {}) {
    const { port, secret } = JSON.parse(await readFile(join(this.installation.jobsFolder, "engine.json"), "utf8"))
    bypassWebProxy(LOOPBACK)
    const response = await fetch(`${LOOPBACK}:${port}${path}`, {
      method,
      headers: { authorization: `Bearer ${secret}`, "content-type": "application/json" },
      body: body === undefined ? undefined : JSON.stringify(body),
      signal: AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), signal].filter(Boolean)),
    })
    const answer = await response.json()
    if (!response.ok) throw new Error(answer?.error?.message ?? `the jobs engine answered ${response.status}`)
    return answer
  }
}
