// The tool by which the model schedules a prompt, once the user has agreed. The engine checks the input.
const DESCRIPTION =
  "Run a prompt later or on a schedule, unattended, in a fresh session in this folder with your own permissions. " +
  "Use it only when the user asks for that. Give exactly one of cron, at and in."

const PROPERTIES = {
  prompt: { type: "string", description: "The whole task. A fresh session knows nothing of this conversation." },
  cron: { type: "string", description: 'Five fields in local time, as in "0 9 * * 1-5", or hourly, daily, weekdays, weekly.' },
  at: { type: "string", description: "Once, at a local time: 17:30 or 2030-03-01T17:30." },
  in: { type: "string", description: "Once, after a delay: 20m or 1h30m." },
  follow_up: { type: "boolean", description: "With at or in: send the prompt to this session instead." },
}

const isFollowUp = (input) => String(input.follow_up) === "true"

function describe(input) {
  const when = ["cron", "at", "in"].filter((key) => input[key]).map((key) => `${key} ${input[key]}`)
  const where = isFollowUp(input) ? "in this session" : "unattended"
  return `${when.join(", ")}, ${where}: ${input.prompt}`
}

async function schedule(host, input, { session, agent, directory, signal }) {
  const order = {
    prompt: input.prompt,
    directory,
    // Some models fill every field, with an empty text for those that they do not mean.
    cron: input.cron || null,
    at: input.at || null,
    delay: input.in || null,
    zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    program: process.execPath,
    session: isFollowUp(input) ? session : null,
    asked_by: { session, agent },
  }
  const { job, next, warning } = await host.engine.call("/schedules/add", order, { signal })
  const times = next.map((moment) => new Date(moment * 1000).toString()).join("; ")
  const added = `Added job ${job.id}. Next: ${times}. The user can stop it with \`tokenweir jobs cancel ${job.id}\`.`
  return warning ? `${added} Tell the user: ${warning}` : added
}

export async function scheduleTool(host) {
  if (!(await host.switches()).tools) return
  await host.tool({
    name: "schedule_task",
    description: DESCRIPTION,
    properties: PROPERTIES,
    required: ["prompt"],
    describe,
    execute: (input, call) => schedule(host, input, call),
  })
}
