// Fetches the sidebar's lines, each `{text, tone}`. The proxy words them: see proxy/status/sidebar.py.
import { PATIENCE_MS, tokenHeader } from "./address.js"

const OBJECT = { type: "object" }

// How OpenCode 2's terminal asks its server for them.
export const SIDEBAR = { id: "tokenweir-sidebar", methods: { lines: { input: OBJECT, output: OBJECT } }, events: {} }

function trouble(text, advice) {
  return [{ text, tone: "warning" }, { text: advice, tone: "muted" }]
}

export async function sidebarLines({ origin, token }, session) {
  try {
    const options = { headers: tokenHeader(token), signal: AbortSignal.timeout(PATIENCE_MS) }
    const response = await fetch(`${origin}/status/sidebar/${encodeURIComponent(session)}`, options)
    const answer = await response.json().catch(() => undefined)
    if (Array.isArray(answer?.lines)) return answer.lines
    return trouble(`The proxy answered HTTP ${response.status}`, "Run: tokenweir doctor")
  } catch {
    return trouble("The proxy is not answering", "Run: tokenweir doctor")
  }
}

export async function serveSidebar(context, link) {
  const lines = async ({ session }) => ({ lines: await sidebarLines(link, session) })
  await context.rpc.register(SIDEBAR, { lines })
}
