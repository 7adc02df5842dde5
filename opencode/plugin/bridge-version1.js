// The bridge's operations in OpenCode 1, whose plugin has a client for the whole HTTP API.
import { isMainThread } from "node:worker_threads"

const ALLOWED = [
  /^GET \/(agent|config|config\/providers|permission|question|session|session\/status)$/,
  /^GET \/session\/\w+(\/(children|diff|message|message\/\w+))?$/,
  /^POST \/session(\/\w+\/(abort|prompt_async))?$/,
  /^POST \/question\/\w+\/(reject|reply)$/,
  /^PATCH \/session\/\w+\/message\/\w+\/part\/\w+$/,
]
const PERMISSION_REPLY = /^POST \/permission\/\w+\/reply$/

function isAllowed({ method, path, body }) {
  const line = `${method} ${path}`
  if (PERMISSION_REPLY.test(line)) return body?.reply === "reject" // only the user may approve
  return ALLOWED.some((pattern) => pattern.test(line))
}

export function operationsVersion1(host, uses) {
  const busy = new Set()
  host.onEvent(({ type, properties }) => {
    if (type !== "session.status") return
    if (properties.status.type === "idle") {
      busy.delete(properties.sessionID)
    } else {
      busy.add(properties.sessionID)
      uses.note(properties.sessionID)
    }
  })
  host.hook("command.execute.before", ({ sessionID }) => uses.note(sessionID))
  return {
    // Only the terminal runs its server in a worker.
    claim: (session) => ({ busy: busy.has(session), terminal: !isMainThread }),

    async request(order) {
      const { method, path, query, body } = order
      if (!isAllowed(order)) return { status: 403, body: `the plugin does not relay ${method} ${path}` }
      const options = { method, url: path, query, body: body ?? undefined }
      const headers = { "content-type": "application/json" }
      const { data, error, response } = await host.client._client.request({ ...options, headers })
      if (!response.ok) return { status: response.status, body: error?.data?.message ?? JSON.stringify(error) }
      return { status: response.status, body: response.status === 204 ? null : data }
    },
  }
}
