// `/weir jobs`: the jobs that are waiting or running, and the last few that ended.
const MOST_LINES = 10
const ENDED = 4

function line({ id, name, kind, state, due }) {
  const title = `${id} ${name || kind}`
  if (state !== "pending" || !due) return `${title}: ${state}`
  const format = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" }
  return `${title}: due ${new Date(due * 1000).toLocaleString([], format)}`
}

export const jobs = {
  name: "jobs",
  description: "list scheduled and finished jobs",
  async run(host) {
    const { jobs: all } = JSON.parse(await host.tokenweir(["jobs", "list", "--json", "--ended", `${ENDED}`]))
    if (!all.length) return "No jobs. `tokenweir jobs add` adds one."
    const lines = all.slice(0, MOST_LINES).map(line)
    if (all.length > MOST_LINES) lines.push(`and ${all.length - MOST_LINES} more: \`tokenweir jobs list\``)
    return lines.join("\n")
  },
}
