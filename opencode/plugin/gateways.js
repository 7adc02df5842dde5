// A proxy in a container or on another machine may lack `setup`'s record, and would then send a gateway's key and
// prompts to the provider's usual host. So it is asked first.
import { PATIENCE_MS } from "./address.js"

const TRUSTED_MS = 10_000

export class Gateways {
  #confirmedAt = new Map()

  // `providers`: those whose own `baseURL` was replaced by `setup`.
  constructor(origin, providers = []) {
    this.origin = origin
    this.providers = providers
  }

  // Throws if the proxy says that it has no custom address for the provider.
  async confirm(provider, headers) {
    if (!this.providers.includes(provider) || Date.now() - this.#confirmedAt.get(provider) < TRUSTED_MS) return
    const redirected = await this.#redirected(headers).catch(() => undefined)
    if (!redirected) return // the request itself will meet the same fault, and name it
    if (!redirected.includes(provider)) {
      throw new Error(
        `tokenweir: the proxy does not know your address for ${provider}, so nothing was sent. ` +
          `Give it opencode-setup.json, or set providers.${provider}.base_url in its tokenweir.yml.`,
      )
    }
    this.#confirmedAt.set(provider, Date.now())
  }

  // A lease's first line says how the proxy is set up.
  async #redirected(headers) {
    const signal = AbortSignal.timeout(PATIENCE_MS)
    const response = await fetch(`${this.origin}/status/lease`, { method: "POST", headers, signal })
    let line = ""
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
      line += text
      if (line.includes("\n")) break
    }
    return JSON.parse(line).redirected
  }
}
