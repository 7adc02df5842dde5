// Loaded by OpenCode 2's terminal, which alone can show a notice, and alone knows which session is on screen.
import { Engine } from "./engine.js"
import { Installation } from "./installation.js"
import { NOTICES, PRESENCE } from "./notices.js"
import { answerAsTerminal } from "./terminals.js"

// This also keeps the server from unloading the folder's plugins as idle while a job waits.
function reportPresence(context, stopped) {
  const server = context.client.rpc(PRESENCE)
  new Engine(new Installation()).whileRunning(stopped, async () => {
    const { sessionID } = context.ui.router.current()
    const location = context.location && { directory: context.location.directory }
    await server.showing({ session: sessionID ?? "" }, { location })
  })
}

function setup(context) {
  const stopping = new AbortController()
  const unsubscribe = context.client.rpc(NOTICES).events.on("notice", (event) => context.ui.toast.show(event.data))
  reportPresence(context, stopping.signal)
  answerAsTerminal(context, stopping.signal)
  return () => {
    stopping.abort()
    unsubscribe()
  }
}

export default { id: "tokenweir", setup }
