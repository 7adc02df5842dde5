// The model that OpenCode starts on when the user has chosen none. Left to itself, it may take one that trains.
// It is decided at each start, since a `model` in the config would outrank a later pick and a project's own provider.
import { readOpenCodeFile, storedLoginsVersion1 } from "./files.js"
import KEY_VARIABLES from "./key-variables.json"

const ZEN = "opencode"
const OURS = [ZEN, "tokenweir"]
const GO = "opencode-go" // Zen's key opens it too, and its newest model may train
const AUTO = "auto"
// OpenCode 2 puts its own favourite first while every model is one of Zen's free ones.
const NEXT_TO_NOTHING = [{ input: 1e-9, output: 0, cache: { read: 0, write: 0 } }]

function picks() {
  const { recent } = readOpenCodeFile("XDG_STATE_HOME", ".local/state", "model.json")
  return Array.isArray(recent) ? recent.filter(Boolean) : []
}

// In the order in which OpenCode 1 prefers them. They all come before a Zen that has no key.
function providersWithKeys() {
  const inEnvironment = Object.keys(KEY_VARIABLES).filter((id) => KEY_VARIABLES[id].some((name) => process.env[name]))
  const logins = Object.entries(storedLoginsVersion1())
  const loggedIn = logins.filter(([, login]) => login?.type !== "wellknown").map(([id]) => id)
  return [...(inEnvironment.includes(ZEN) ? [ZEN] : inEnvironment), ...loggedIn]
}

// OpenCode 1 passes over a pick that Zen has withdrawn, or that needs a key which is gone.
function zenOffers(modelID, entry, hasKey) {
  if (entry?.models?.[modelID] || process.env.OPENCODE_MODELS_PATH || process.env.OPENCODE_MODELS_URL) return true
  const listed = readOpenCodeFile("XDG_CACHE_HOME", ".cache", "models.json")[ZEN]?.models
  if (!listed) return true
  const model = listed[modelID]
  if (!model || model.status === "deprecated") return false
  return hasKey || Boolean(entry?.options?.apiKey) || !model.cost?.input
}

// OpenCode 1: sets `config.model` if it would otherwise start on Zen.
// Returns the provider that the config defines, if that is where the user should start.
export function startVersion1(config, autoProvider) {
  const entries = config.provider ?? {}
  const enabled = (id) => !config.disabled_providers?.includes(id) && (config.enabled_providers?.includes(id) ?? true)
  const keyed = providersWithKeys().filter(enabled)
  const usable = [ZEN, ...keyed, ...Object.keys(entries)].filter(enabled)
  const stands = ({ providerID, modelID }) =>
    usable.includes(providerID) && (providerID !== ZEN || zenOffers(modelID, entries[ZEN], keyed.includes(ZEN)))
  if (config.model || picks().some(stands)) return undefined
  if (autoProvider && enabled(autoProvider) && entries[autoProvider]?.models?.[AUTO]) {
    config.model = `${autoProvider}/${AUTO}`
    return undefined
  }
  if (!enabled(ZEN)) return undefined

  const isDefinedHere = (id) => entries[id]?.models || entries[id]?.options?.apiKey
  const own = usable.find((id) => !OURS.includes(id) && isDefinedHere(id))
  const [first] = keyed
  if (first && first !== ZEN) {
    if (!entries[ZEN] || entries[first]) return undefined
    if (!own) {
      entries[first] = {} // outside the terminal, only a provider with an entry is considered
      return undefined
    }
  }
  const [ownModel] = Object.keys(entries[own]?.models ?? {})
  if (ownModel) config.model = `${own}/${ownModel}`
  else if (entries[ZEN]?.models?.[AUTO]) config.model = `${ZEN}/${AUTO}`
  return own
}

// OpenCode 2: it takes the newest model of any provider, so the one to start on is made the newest.
export function startVersion2(models, autoProvider) {
  const usable = models.list().filter((model) => model.enabled && (model.type ?? "chat") === "chat")
  usable.sort((one, other) => other.time.released - one.time.released)
  const find = (providerID, id) => usable.find((model) => model.providerID === providerID && model.id === id)
  const own = usable.find((model) => ![...OURS, GO].includes(model.providerID))
  const start = find(autoProvider, AUTO) ?? own ?? find(ZEN, AUTO)
  if (!start) return
  if (start !== usable[0]) start.time.released = usable[0].time.released + 1
  if (start.providerID === ZEN) start.cost = NEXT_TO_NOTHING
  // Its terminal goes by the user's picks, and its `run` would not.
  const picked = picks().map(({ providerID, modelID }) => find(providerID, modelID)).find(Boolean)
  if (picked && !models.default.get()) models.default.set(picked.providerID, picked.id)
}

// With a key for Zen, both versions send titles to a small paid model that the user never chose.
export function titleModelVersion1(provider) {
  return provider.id === ZEN ? provider.models[AUTO] : undefined
}

// OpenCode 2 finds that model by its family. With none, it uses the session's model.
export function keepTitlesVersion2(models) {
  for (const model of models.list(ZEN)) {
    if (model.family && model.id.includes(model.family.split("-")[0])) delete model.family
  }
}
