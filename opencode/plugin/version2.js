// The hooks for OpenCode 2's server.
import { TOKEN_HEADER } from "./address.js"
import { startFeatures } from "./features.js"
import { HostVersion2 } from "./host-version2.js"
import { Link } from "./link.js"
import { hookLoginsVersion2 } from "./logins-version2.js"
import { NOTICES } from "./notices.js"
import { serveSidebar } from "./sidebar-lines.js"
import { keepTitlesVersion2, startVersion2 } from "./start.js"

// What any hook on a request says about the call behind it.
function callOf({ sessionID, kind, agent, model }) {
  return {
    session: sessionID,
    role: kind === "primary" ? agent : kind,
    provider: model.providerID,
    model: model.id,
    effortPicked: (model.variant ?? "default") !== "default",
  }
}

export async function setup(context) {
  const notices = await context.rpc.register(NOTICES, {})
  const folders = [context.location?.project?.directory, context.location?.directory]
  const link = new Link(context.options, (notice) => notices.events.emit("notice", notice), folders)
  await serveSidebar(context, link)
  await context.model.transform((models) => {
    startVersion2(models, context.options?.autoProvider)
    keepTitlesVersion2(models)
  })
  const logins = await hookLoginsVersion2(context, link, callOf)
  await context.session.hook("model.request", async (event) => {
    const call = callOf(event)
    // The provider's own headers are added after this hook.
    const provider = await context.provider.get({ providerID: call.provider }).catch(() => undefined)
    const token = provider?.data?.headers?.[TOKEN_HEADER]
    await logins.expect(call)
    Object.assign(event.headers, await link.headers({ ...call, baseURL: event.baseURL, token }))
  })
  const host = new HostVersion2(link, context)
  host.onEvent(({ type, data }) => {
    if (type === "session.step.ended") logins.stepEnded(data.sessionID)
    if (type === "session.step.ended" || type === "session.execution.succeeded") link.toasts.announce(data.sessionID)
  })
  await startFeatures(host)
  return () => host.stop()
}
