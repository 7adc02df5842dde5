// A tool by which the model asks for more effort. The proxy sees the call; the tool itself does nothing.
export async function effortTool(host) {
  if (!host.link.offersEffortTool) return
  await host.tool({
    name: "request_effort",
    description: "Ask to think harder on your next steps. Use it only when stuck or before a difficult decision.",
    properties: { reason: { type: "string", description: "Why, in one sentence." } },
    asks: false,
    execute: async () => "Noted. Continue.",
  })
}
