# Shorter wordings for OpenCode's own tools (1.19.5 and 2.2.5), by tool.
# To add one, put it under the tool's name, keyed by `tokenweir.profiles.tool_wordings.fingerprint` of the original text.
# A key is the fingerprint of one paragraph of a description, or of one parameter's description.
# A wording must say every rule of its original. An empty one drops a heading, or what a parameter's name already says.

bash:
  "e648173835afccb1": "Runs a command in a persistent shell."
  "a567194d41b15680": "Runs in the current directory; for another set `workdir`, AVOID `cd dir && cmd`."
  "cdd7b7b0eb5bc490": >-
    For terminal work (git, npm, docker), NOT to read, write, edit, search or find files: use the file tools.
  "a34b397dfedd2fb2": ""
  "2b3b4850381af444": >-
    Before creating files or directories, check with `ls` that the parent exists and is the right one.
  "52a06f52cf18481a": "Always double-quote paths with spaces."
  "b3188e1e4dcf9150": >-
    Default timeout 120000ms. Output over 2000 lines or 51200 bytes is truncated and saved whole to a file: Read
    (offset/limit) or Grep that. Do NOT limit output with head, tail or the like.
  "f93538b898922895": >-
    Unless told to or truly necessary, use Glob, not find/ls; Grep, not grep/rg; Read, not cat/head/tail; Edit, not
    sed/awk; Write, not echo >/heredocs; your own text, not echo/printf.

    Independent commands: parallel calls in one message. Dependent steps: in order, in one call with &&; `;` only if
    failures don't matter. No newlines between commands (fine in quotes). Use `workdir`, not cd.
  "a95a2c4769943511": >-
    Only on explicit request: commit, amend, push, create PRs, change git config, skip hooks, use -i, force-push, make
    empty commits. Before committing inspect `git status`, `git diff`, `git log --oneline -10`; stage only intended
    files, never secrets; write a concise message in the repo's style. If a commit fails or a hook rejects it, fix it
    and commit anew, don't amend. Before a PR inspect status, diff, remote tracking, recent commits, the diff from
    base and ALL its commits. Use `gh` for GitHub tasks; return the PR URL.
  "0c002e50f0d072f7": ""
  "9ce41d703674118e": "Milliseconds"
  "d1215585a8b3ef87": "Default: current directory. Use instead of cd"

edit:
  "5f7e6eb75916f2a4": "Replaces exact text in a file."
  "ee66c095debeafed": >-
    Read the file first, or this errors. Keep the exact indentation after Read's line prefix (`1: `); never put the
    prefix in oldString or newString. FAILS if oldString is absent or not unique: add context, or set replaceAll (also
    for renames). ALWAYS prefer editing; NEVER write new files unless explicitly required. No emojis unless asked.
  "c8e189fd930b1e75": "Absolute path"
  "1a2a7cdacc018ead": "Must differ from oldString"
  "61ec4de247dfb82c": ""
  "76f18a6d9d16f7ad": "Default false"
  "2d71b0c3a25dacc1": >-
    Replaces exact text in a file. Keep the exact indentation from Read; never put its line prefix (`1: `) in
    oldString or newString. Write line breaks as \n; the file's CRLF or LF is matched and kept. To change line
    endings, make the strings differ only in \r; that applies to exact bytes. Without an exact match it retries
    ignoring typographic quote, dash and space variants, then trailing whitespace. FAILS if oldString is absent or not
    UNIQUE: add context, or set replaceAll to change every occurrence (as in renames).
  "4ed8bebc3aeaa419": ""
  "93218109ce150c40": "Must differ from oldString"
  "cf1c0ead6d927339": "Default false: oldString must match exactly once"

glob:
  "111f64438da43fa7": >-
    Finds file paths by name pattern ("src/**/*.ts"). Batch potentially useful searches in one response. For
    open-ended, multi-round searches use Task.
  "41c110f5a980e478": ""
  "a16520cd828fae5a": "A valid directory. Omit for the current one; never \"undefined\" or \"null\""
  "e2df6158603b35e8": ""
  "562ae8305f8b7cc1": "Directory (default: current)"
  "ec72a1f6824dcacf": "Max files (default 100)"

grep:
  "ca1c544636465198": >-
    Searches file contents by full regex; returns paths, line numbers and lines. To identify/count matches within
    files use Bash with `rg`, NOT `grep`. For open-ended, multi-round searches use Task.
  "f0a91b77ccdfe6e7": ""
  "79e074642c55aaa6": "Directory (default: current)"
  "2036dc428f014dc2": "File filter, e.g. \"*.{ts,tsx}\""
  "7f673e0439d39f3b": >-
    Searches file contents by ripgrep regex or literal text; narrow with `path` or `include`. Returns paths, line
    numbers and line previews.
  "8eba31ba955c9669": ""
  "09adfb8c50acaa9c": "File or directory (default: current)"
  "bde5c8917b0c0aa8": "File glob, e.g. \"*.{ts,tsx}\""
  "9a763733e232ce23": "Exact text, not regex (default false)"
  "811a434012a1e106": "Default true"
  "2a8c81007ad369fc": "Max lines (default 100)"

read:
  "1d4a2e12f03db582": "Reads a local file or directory; errors if missing."
  "eedaa12e0d35722f": >-
    Returns up to 2000 lines by default, as `<line>: <content>`, each cut at 2000 characters; raise offset for more.
    Directories: an entry per line, subdirectories end in `/`. Images and PDFs come as attachments. Read several files
    in parallel. Prefer a larger window to tiny repeated slices. Use grep for large or long-lined files, glob if
    unsure of the path.
  "95e1678b123725ab": "Absolute path"
  "734e4e8403f99a5e": "First line, 1-indexed"
  "4d5c0bae9faae6df": "Max lines (default 2000)"
  "e6ecb6c162129bb9": >-
    Reads a text file, image, PDF or directory (an entry per line). You see images and PDFs directly. Lines come as
    <line>: <content>; the 1-based prefix is not file content. Page with offset and limit. Prefer one larger read to
    many slices, and grep to find things in large files.
  "6798b15e2a3c809c": "First line or entry, 1-based"
  "a777f3a997305373": "Max lines or entries (default and cap 2000)"

skill:
  "0bb21815cfafc647": "Loads a skill when the task matches one listed in the system prompt."
  "c453e1ee9d36dc2d": "Returns its instructions and resources, which may refer to files in its directory."
  "71ed1b9547745f42": "The name must match a listed skill."
  "f690fb6c9db8ff5e": "From available_skills"

task:
  "6bdd7948e06f965f": "Launches an autonomous agent for complex, multistep tasks."
  "f26ec4eaa3900710": "subagent_type selects the agent."
  "76c6c0ed62c004c7": >-
    NOT for a known path (use Read/Glob), a specific definition (Grep), code within 1-3 files (Read), or when no agent
    fits (use other tools).
  "758331c5ac9d73ea": >-
    Launch agents concurrently, in one message, whenever possible. Don't duplicate delegated work: do other work or
    wait; background tasks notify you. An agent returns one message, generally to be trusted, which the user can't
    see: summarize it for them. It starts with no context unless you pass the task_id from its output, so describe the
    task in detail: exactly what to return, whether to write code or only research, and how to verify if possible. If
    its description says to use it proactively, do so unasked, with judgement.
  "d7f0414feaff5a64": "3-5 words"
  "4096a8cbf5e3a0f8": ""
  "1df4b0b9954bfaee": ""
  "4875c02cd4351eaa": "Only to resume that earlier task's session"

todowrite:
  "3300bc47d00f778b": "Keeps the session's task list, which the user sees."
  "4f87b75a0f98e3b4": >-
    Use proactively for 3+ distinct steps (not 3 calls for one step), non-trivial work worth planning, several tasks
    from the user, or on request. Capture new instructions. Mark a task in_progress before starting; on finishing mark
    it completed and add follow-ups found.
  "28d02e748dbe82f5": >-
    Skip for one simple task, <3 trivial steps, pure information or chat, or if tracking adds nothing.
  "f2d944a4324f79e4": >-
    States: pending, in_progress (exactly ONE), completed (succeeded), cancelled (no longer needed).
  "19f30ed20a42a536": >-
    Update in real time, never in batches. Mark completed only when really done, required verification included, never
    on intent. Keep exactly one in_progress while work remains; if blocked or partial, leave it so and add a todo for
    the blocker. Keep the user's commands verbatim. Make items specific and actionable; split large work.
  "0d19ab4631978576": ""
  "6c96a38b9038bca6": "Use: a feature plus tests, a repo-wide rename."
  "1cf4a034f7e36589": "Skip: one edit, one command."
  "b0f19b4a2ad54439": "Brief"
  "314a9073c3e869a3": "pending, in_progress, completed, cancelled"
  "fbfe3867a86c716a": "high, medium, low"

webfetch:
  "ff645a5845a6721f": "Fetches a URL's content in the requested format."
  "83fd8ef47632441b": >-
    IMPORTANT: prefer any better, more targeted or less restricted fetching tool. Needs a full, valid URL; HTTP is
    upgraded to HTTPS. Read-only. Very large content may be summarized.
  "5a3900b9cedacaae": ""
  "dee16476b44f4410": "Default markdown"
  "631173f91ab8c047": "Seconds, max 120"
  "6947fff329482772": ""
  "5680c1c52420fa71": "Default markdown"
  "5afed9436e8fc699": "Seconds, max 120"

write:
  "6c226036b45df958": "Writes a local file."
  "bda45ba8beef6e0c": >-
    Overwrites an existing file, which you MUST Read first or this fails. ALWAYS prefer editing; NEVER write new files
    unless explicitly required. No docs (*.md, README) or emojis unless explicitly asked.
  "72a717c4398ee354": ""
  "772d00b734e8e6cd": "Must be absolute"
  "6556d8679a5ec527": "For partial changes use edit."
  "b04c5876884f585c": ""
  "82ef145b1cb56d7d": ""

question:
  "b97e27dc2fec79e8": >-
    Asks the user questions as you work: preferences, requirements, unclear instructions, choices of implementation or
    direction.
  "90d0e66cfa82fd71": >-
    With `custom` (default), "Type your own answer" is added: include no "Other" or catch-all option. Answers are
    arrays of labels; `multiple: true` allows several. Put a recommended option first, its label ending in
    "(Recommended)".
  "d3610ad9b924055f": >-
    "Type your own answer" is added: include no free-form option. `multiple: true` allows several. Put a recommended
    option first, its label ending in "(Recommended)".
  "7b053247e82565bc": ""
  "2ac2565bda0f82a6": ""

websearch:
  "0da5a062c806ca55": >-
    Searches the web live, and can scrape given URLs; returns the most relevant sites' content. Use for current events
    and anything past your knowledge cutoff.
  "77437bea9067beee": >-
    Where available: live crawling (fallback, preferred), search types (auto, fast, deep), context length, domain
    filters and advanced options.

apply_patch:
  "2e2248f2da4aa70f": "Edits files with a patch in this envelope:"
  "69574d376052acdf": "Each file operation MUST start with one of these headers:"

patch:
  "b4a4cb29a39c5bdd": "Edits files with a patch in this envelope:"
  "69574d376052acdf": "Each file operation MUST start with one of these headers:"

shell:
  "bfffd5c105ef6460": >-
    Runs a command on Linux using bash. Quote paths with spaces or special characters. Prefer dedicated tools when
    possible. Large output is saved whole to a file and previewed: rely on that unless filtering is more useful.
    Background commands return at once, have no default timeout, and notify you when done.
  "451a0467cef66998": ""
  "3c62590436270d2e": "Default: current directory. Prefer this to cd"
  "6b174892101f4cf5": "Milliseconds; 0 disables. Default 120000, none in background"
  "e618fa0e1350d578": >-
    Return at once (dev servers, long builds); no '&' needed. You are notified when done: DO NOT poll

subagent:
  "8288300a47001a9e": >-
    Runs an agent on a task in a child session. Pass the returned sessionID to continue it; without one it has no
    context, so include all relevant context and instructions. By default waits and returns its final response.
    background=true returns at once and notifies you when done: only for independent work while you continue
    elsewhere.
  "aa9978f842c586d6": >-
    Agent type. A name from the user that is no listed subagent most likely means a model: pick a suitable agent and
    pass the name as model
  "1d4d8ff0dc2463a9": "3-5 word label shown to the user"
  "fa8260eae685b729": ""
  "5cd7ddb7877fa316": >-
    NEVER set unless the user explicitly asks for a model or variant. Chat models only, as "providerID/modelID" or
    "providerID/modelID#variant". Don't guess: look it up with the models tool, filtering to your own provider first
  "7c34fb1462fa5e4a": "Return at once; you are notified when done. DO NOT sleep, poll or check on it"

execute:
  "4e1d4d3525171908": >-
    Runs JavaScript in a confined Code Mode runtime to script and compose tool calls and HTTP requests (`fetch`). No
    imports, filesystem or timers (no `setTimeout` or sleep); all other access goes through `tools`. Only tools in the
    Code Mode catalog or returned by `search` are callable in code; ignore others there. Use their exact paths and
    signatures, never inferred or normalized names; keep brackets, as in `tools.<namespace>["tool-name"](input)`.
    Prefer explicit `return`; otherwise the last top-level expression is the result. Await every call that matters:
    pending ones are interrupted at the end. Run independent calls with `Promise.allSettled`.
