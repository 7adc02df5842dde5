// Shows a command's long answer in a dialog that scrolls, and stays until it is closed.
import { useKeyboard, useTerminalDimensions } from "@opentui/solid"
import { element, heading, text } from "./screen.js"

const TOAST_LINES = 3
const TOAST_CHARACTERS = 200
const SHARE_OF_HEIGHT = 0.55 // OpenCode 1 starts a dialog a quarter of the way down

// Only what the user has asked for may take the keyboard. Its title is the command: see `Host.answer`.
export function isAnswer({ title }) {
  return Boolean(title?.startsWith("/weir"))
}

export function needsDialog(notice) {
  if (!isAnswer(notice)) return false
  const { message } = notice
  return message.length > TOAST_CHARACTERS || message.trim().split("\n").length > TOAST_LINES
}

function scrolling(screen, message) {
  const terminal = useTerminalDimensions()
  const height = () => Math.max(3, Math.floor(terminal().height * SHARE_OF_HEIGHT))
  const properties = { maxHeight: height, contentOptions: { minHeight: 0 }, scrollbarOptions: { visible: false } }
  const box = element("scrollbox", properties, text(screen, "plain", message.trimEnd()))
  useKeyboard(({ name }) => {
    const all = box.scrollHeight
    const rows = { up: -1, down: 1, pageup: -height(), pagedown: height(), home: -all, end: all }[name]
    if (rows) box.scrollBy(rows)
  })
  return box
}

export function showDialog(screen, { title, message }) {
  screen.openDialog(() => {
    const keys = text(screen, "muted", "↑ ↓ scroll · esc close")
    const top = element("box", { flexDirection: "row", justifyContent: "space-between" }, heading(screen, title), keys)
    return element("box", { paddingLeft: 2, paddingRight: 2, paddingBottom: 1, gap: 1 }, top, scrolling(screen, message))
  })
}
