// Files in the user's home. OpenCode follows XDG on every platform.
import { readFileSync } from "node:fs"
import { homedir } from "node:os"
import { join } from "node:path"

export function homeFolder(variable, usualFolder) {
  return process.env[variable] || join(homedir(), usualFolder)
}

export function readOpenCodeFile(variable, usualFolder, name) {
  try {
    return JSON.parse(readFileSync(join(homeFolder(variable, usualFolder), "opencode", name), "utf8")) ?? {}
  } catch {
    return {}
  }
}

export function storedLoginsVersion1() {
  return readOpenCodeFile("XDG_DATA_HOME", ".local/share", "auth.json")
}
