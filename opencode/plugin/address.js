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

// OpenCode 1 would hand HTTP_PROXY even a request for this machine, with its key and prompt in the clear.
export function bypassWebProxy(origin) {
  const { env } = process
  if (!(env.http_proxy || env.HTTP_PROXY) || !place(origin)) return
  const exempt = env.no_proxy || env.NO_PROXY
  const { hostname } = new URL(origin)
  if (exempt === "*" || exempt?.split(",").includes(hostname)) return
  env.no_proxy = env.NO_PROXY = exempt ? `${exempt},${hostname}` : hostname
}
