// What the sidebar and the dialog are given: one way to draw in the terminal of either version of OpenCode.
//
//   colour(tone)          the theme's colour for "plain", "muted" or "warning"
//   addToSidebar(draw)    `draw` is given a function that tells which session is on screen
//   openDialog(draw)
//   sidebarLines(session) as sidebar-lines.js gives them
import { createElement, effect, insert, setProp } from "@opentui/solid"
import { bypassWebProxy } from "./address.js"
import { Link } from "./link.js"
import { SIDEBAR, sidebarLines } from "./sidebar-lines.js"

const BELOW_CONTEXT = 150 // OpenCode 1 sorts its sidebar's blocks by this

export function screenVersion1(api, options) {
  const link = new Link(options, undefined, [])
  bypassWebProxy(link.origin)
  return {
    colour(tone) {
      const { text, textMuted, warning } = api.theme.current
      return { muted: textMuted, warning }[tone] ?? text
    },
    addToSidebar(draw) {
      const slots = { sidebar_content: (_context, slot) => draw(() => slot.session_id) }
      api.slots.register({ order: BELOW_CONTEXT, slots })
    },
    openDialog(draw) {
      api.ui.dialog.replace(draw)
      api.ui.dialog.setSize("large")
    },
    sidebarLines: (session) => sidebarLines(link, session),
  }
}

export function screenVersion2(context) {
  return {
    colour(tone) {
      const { base, muted, feedback } = context.theme.text
      return { muted, warning: feedback.warning.base }[tone] ?? base
    },
    addToSidebar(draw) {
      context.ui.slot({ append: "sidebar.content", render: (slot) => draw(() => slot.sessionID) })
    },
    openDialog(draw) {
      context.ui.dialog.show(draw)
      context.ui.dialog.set({ size: "large", centered: true })
    },
    // Only the server has the plugin's options, and so the proxy's address.
    async sidebarLines(session) {
      const location = context.location && { directory: context.location.directory }
      const { lines } = await context.client.rpc(SIDEBAR).lines({ session }, { location })
      return lines
    },
  }
}

// What JSX would make, with no compiler. A property or a child that is a function is kept up to date.
export function element(tag, properties, ...children) {
  const node = createElement(tag)
  for (const [name, value] of Object.entries(properties)) {
    if (typeof value === "function") effect((before) => setProp(node, name, value(), before))
    else setProp(node, name, value)
  }
  for (const child of children) insert(node, child, null)
  return node
}

// Text in one of the theme's colours. Control characters are dropped, since a terminal would obey them.
export function text(screen, tone, words) {
  return element("text", { fg: () => screen.colour(tone) }, words.replace(/[^\P{Cc}\n]/gu, " "))
}

export function heading(screen, words) {
  return element("text", { fg: () => screen.colour("plain") }, element("b", {}, words))
}
