// OpenCode 1 opens a session for any command typed on its home screen. This removes it where `/weir` had no use for it.
import { setTimeout as sleep } from "node:timers/promises"

// The others leave a setting or a child in the session.
const NEED_NO_SESSION = /^\/weir( (help|status|models|cuts|reset|jobs))?$/
const OPENING_MS = 100 // OpenCode goes to the new session 50 ms after it sends the command
const NEW_FOR_MS = 30_000

// Gives a function to call with the title of each answer.
export function emptySessionRemover(api) {
  const seen = new Set()
  return async (title) => {
    await sleep(OPENING_MS)
    const sessionID = api.route.current.params?.sessionID
    if (!sessionID || seen.has(sessionID)) return
    seen.add(sessionID)
    if (!NEED_NO_SESSION.test(title)) return
    const { data: session } = await api.client.session.get({ sessionID })
    const { data: messages } = await api.client.session.messages({ sessionID, limit: 1 })
    if (messages.length || session.parentID || Date.now() - session.time.created > NEW_FOR_MS) return
    api.route.navigate("home")
    await api.client.session.delete({ sessionID })
  }
}
