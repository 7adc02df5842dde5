# The subagents of `tokenweir setup --agents`. Each description is sent with every main request, so keep them short.
tools:
  read: {"*": allow, "*.env": ask, "*.env.*": ask, "*.env.example": allow}  # as OpenCode's own default
  grep: allow
  glob: allow
  list: allow
  lsp: allow

# The commands that only read are in read_only.yml.
# What would turn one of an agent's own `commands` into a write. Later rules win, so these come last.
writing_patterns: ["*>*", "*--output*"]

# An agent with no `other_commands` has no shell.
agents:
  reviewer:
    description: Reviews a finished change for bugs. Cannot edit.
    steps: 20
    other_commands: deny
    prompt: >-
      Review the change you are given; `git diff` shows it. Read only what you need to judge it.
      Report real defects, worst first, each with path:line, what goes wrong and the fix. Skip matters of style.
      If you find none, say so.
  locate:
    description: Finds where something is in the code and answers with path:line. Cannot edit.
    steps: 12
    prompt: >-
      Find what you are asked for. Search first, then read only the lines around a match.
      Answer with path:line and one line on each. If it is not there, say what you searched for.
  verify:
    description: Runs tests or checks and reports only the failures. Cannot edit.
    steps: 10
    other_commands: ask
    commands:
      [pytest, python -m pytest, npm test, pnpm test, yarn test, bun test, go test, go vet, cargo test, make test]
    prompt: >-
      Run the checks you are asked for, narrowest first. Fix nothing.
      Report each command, whether it passed, and for a failure the few lines that show the cause.
