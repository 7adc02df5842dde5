// The plugin's part in the terminal: the sidebar and dialogs. OpenCode 1 calls `tui`, and OpenCode 2 calls `setup`.
// In OpenCode 2 it also shows notices, and tells the server which session is on screen.
import { isAnswer, needsDialog, showDialog } from "./dialog.js"
import { emptySessionRemover } from "./empty-session.js"
import { Engine } from "./engine.js"
import { Installation } from "./installation.js"
import { NOTICES, PRESENCE } from "./notices.js"
import { screenVersion1, screenVersion2 } from "./screen.js"
import { addSidebar } from "./sidebar.js"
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

async function tui(api, options) {
  const screen = screenVersion1(api, options)
  addSidebar(screen)
  const removeEmptySession = emptySessionRemover(api)
  // The server cannot tell whether this part is loaded, so it always sends a toast.
  api.event.on("tui.toast.show", async ({ properties: notice }) => {
    if (!isAnswer(notice)) return
    const isLong = needsDialog(notice)
    if (isLong) queueMicrotask(() => api.ui.toast({ message: " ", duration: 1 })) // only a toast ends a toast
    await removeEmptySession(notice.title).catch(() => {})
    if (isLong) showDialog(screen, notice)
  })
}

function setup(context) {
  const screen = screenVersion2(context)
  const stopping = new AbortController()
  const unsubscribe = context.client.rpc(NOTICES).events.on("notice", ({ data: notice }) => {
    // Every terminal on the server hears it.
    const isAskedHere = context.ui.router.current().sessionID === notice.session
    if (isAskedHere && needsDialog(notice)) showDialog(screen, notice)
    else context.ui.toast.show(notice)
  })
  addSidebar(screen)
  reportPresence(context, stopping.signal)
  answerAsTerminal(context, stopping.signal)
  return () => {
    stopping.abort()
    unsubscribe()
  }
}

export default { id: "tokenweir", tui, setup }
