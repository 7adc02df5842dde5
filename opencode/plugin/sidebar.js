// tokenweir's block in the sidebar. It asks for its lines only while it is on screen.
import { createEffect, createSignal, onCleanup } from "solid-js"
import { element, heading, text } from "./screen.js"

const REFRESH_MS = 2_000

// Gives a function that tells the session's latest lines.
function watchLines(screen, session) {
  const [lines, setLines] = createSignal([], { equals: (old, fresh) => JSON.stringify(old) === JSON.stringify(fresh) })
  createEffect(() => {
    const watched = session()
    let isWatching = true
    async function refresh() {
      if (!isWatching) return
      const fresh = await screen.sidebarLines(watched).catch(() => [])
      if (!isWatching) return
      setLines(fresh.filter((line) => typeof line?.text === "string"))
      setTimeout(refresh, REFRESH_MS).unref()
    }
    setLines([])
    setTimeout(refresh) // outside the effect, which must depend on the session alone
    onCleanup(() => (isWatching = false))
  })
  return lines
}

export function addSidebar(screen) {
  screen.addToSidebar((session) => {
    const lines = watchLines(screen, session)
    const rows = () => lines().map((line) => text(screen, line.tone, line.text))
    return element("box", { visible: () => lines().length > 0 }, heading(screen, "tokenweir"), element("box", {}, rows))
  })
}
