// Where the proxy is, and what it takes to reach it.

export const TOKEN_HEADER = "x-tokenweir-token"
export const PATIENCE_MS = 3_000
const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"]

export function tokenHeader(token) {
  return token ? { [TOKEN_HEADER]: token } : {}
}

// The same text for any two addresses of one server.
export function place(url) {
  if (!URL.canParse(url)) return undefined
  const { protocol, hostname, port } = new URL(url)
  return `${protocol}//${LOOPBACK.includes(hostname) ? "localhost" : hostname}:${port}`
}

// "proxy", "stranger" or "nothing". Ask before sending a token, so that it goes to no other program.
export async function listenerAt(origin) {
  try {
    const options = { signal: AbortSignal.timeout(PATIENCE_MS), redirect: "manual" }
    const response = await fetch(`${origin}/healthz`, options)
    const answer = await response.json().catch(() => undefined)
    return answer?.name === "tokenweir" ? "proxy" : "stranger"
  } catch {
    return "nothing" // or a proxy that is still starting
  }
}

// OpenCode 1 would hand HTTP_PROXY even a request for this machine, with its key and prompt in the clear.
export function bypassWebProxy(origin) {
  const { env } = process
  if (!(env.http_proxy || env.HTTP_PROXY) || !place(origin)) return
  const exempt = env.no_proxy || env.NO_PROXY
  const { hostname } = new URL(origin)
  if (exempt === "*" || exempt?.split(",").includes(hostname)) return
  env.no_proxy = env.NO_PROXY = exempt ? `${exempt},${hostname}` : hostname
}
