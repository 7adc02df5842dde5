// A tool by which the model asks for more effort. The proxy sees the call; the tool itself does nothing.
export const EFFORT_TOOL = {
  name: "request_effort",
  description: "Ask to think harder on your next steps. Use it only when stuck or before a difficult decision.",
  properties: { reason: { type: "string", description: "Why, in one sentence." } },
  answer: "Noted. Continue.",
}
