// OpenCode 2 shows a plugin each request after the login's token is added.
import zlib from "node:zlib"
import { tokenHeader } from "./address.js"
import { LOGIN_PROVIDERS, Logins, withoutOurs, wouldLeak } from "./logins.js"

const UNPACKERS = { zstd: zlib.zstdDecompressSync, gzip: zlib.gunzipSync }

// The proxy must read the body, so one that OpenCode has compressed is unpacked.
async function moved(request, address, headers) {
  let body = new Uint8Array(await request.clone().arrayBuffer())
  const encoding = headers.get("content-encoding")
  if (encoding) body = UNPACKERS[encoding](body)
  headers.delete("content-encoding")
  headers.delete("content-length")
  return new Request(address, { method: request.method, headers, body, signal: request.signal })
}

export async function hookLoginsVersion2(context, link, callOf) {
  const logins = new Logins(link)

  // This gives the kind of the credential, and not its token.
  async function carriesLogin({ provider }) {
    if (!LOGIN_PROVIDERS.includes(provider)) return false
    try {
      return (await context.integration.connection.active(provider))?.method === "oauth"
    } catch {
      return false
    }
  }

  async function divert(event) {
    const { request } = event
    const call = callOf(event)
    if (wouldLeak(request.url, request.headers)) {
      event.request = new Request(request, { headers: withoutOurs(request.headers) })
    }
    if (!(await carriesLogin(call))) return
    const address = await logins.addressFor(call.provider, request.url)
    if (address) event.request = await moved(event.request, address, logins.headersFor(call, request.headers))
  }

  // A WebSocket would skip `divert`. The proxy declines this one, which has no login, and OpenCode then posts instead.
  async function declineWebSocket(event) {
    const call = callOf(event)
    if (!(await carriesLogin(call))) return
    if (!(await logins.addressFor(call.provider, event.url.replace(/^ws/, "http")))) return
    event.url = `${link.origin.replace(/^http/, "ws")}/v1/responses`
    event.headers = tokenHeader(link.token)
  }

  const hooks = { "http.request": divert, "experimental.ws.handshake": declineWebSocket }
  for (const [name, hook] of Object.entries(hooks)) {
    for (const providerID of LOGIN_PROVIDERS) {
      try {
        // A hook that fails leaves the request as OpenCode made it.
        await context.session.hook(name, (event) => hook(event).catch(() => {}), { providerID })
      } catch {
        // This OpenCode lacks the hook, which `stepEnded` will notice.
      }
    }
  }
  return {
    expect: async (call) => logins.expect(call, await carriesLogin(call)),
    stepEnded: (session) => logins.stepEnded(session),
  }
}
