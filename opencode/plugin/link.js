// What both versions of OpenCode share: the proxy's address, and the headers that describe a request to it.
import { place, tokenHeader } from "./address.js"
import { Gateways } from "./gateways.js"
import { Toasts } from "./toasts.js"

// Names the repository or else the working folder. Outside a repository, OpenCode gives a file system's top as the root.
function projectHeader(folders) {
  const folder = folders.find((path) => typeof path === "string" && !/^([a-z]:)?[\\/]*$/i.test(path))
  return folder ? { "x-tokenweir-project": encodeURIComponent(folder.toWellFormed()) } : {}
}

export class Link {
  constructor(options, show, folders) {
    const { TOKENWEIR_ORIGIN, TOKENWEIR_PORT, TOKENWEIR_EFFORT_TOOL, TOKENWEIR_TOKEN } = process.env
    this.origin = TOKENWEIR_ORIGIN || options?.origin || `http://127.0.0.1:${TOKENWEIR_PORT || 8437}`
    this.token = TOKENWEIR_TOKEN || options?.token // for requests that have no provider's config to take it from
    this.offersEffortTool = TOKENWEIR_EFFORT_TOOL === "1" || options?.effortTool === true
    this.gateways = new Gateways(this.origin, options?.gateways)
    this.toasts = new Toasts(this.origin, show)
    this.project = projectHeader(folders)
    this.keeper = undefined // set by keeper.js, where the plugin may start the proxy
    this.featureHeaders = {} // what features add to each request
  }

  // The headers to add to a request: none, unless its `baseURL` is the proxy.
  async headers(call) {
    if (!place(call.baseURL) || place(call.baseURL) !== place(this.origin)) return {}
    await this.keeper?.beforeRequest()
    await this.gateways.confirm(call.provider, tokenHeader(call.token))
    return this.describe(call)
  }

  // The headers for a request that is known to go to the proxy. Its session gets toasts from now on.
  describe(call) {
    const { role, effortPicked } = call
    this.toasts.asked(call)
    return {
      // An agent's name may hold characters that a header cannot.
      "x-tokenweir-role": role.replace(/[^ -~]/gu, "_"),
      "x-tokenweir-effort": effortPicked && role !== "title" ? "user" : "default",
      ...this.project,
      ...this.featureHeaders,
    }
  }
}
