# The shell commands that only read, for `setup --permissions` and for the subagents of `setup --agents`.
# A rule must be harmless for every command that it matches. `source` names the manual that lists the options.

# Each is allowed alone or with any arguments, apart from the exceptions below.
commands:
  git status: {source: git-status(1)}
  git diff:
    source: git-diff(1)
    # With --no-index, or a path outside the repository, it prints any file.
    exceptions: ["git *--no-i*", "git *--n/*", "git *--no/*", "git diff* /*", "git diff* ~*", "git diff* ..*",
                 "git diff*./*", "git diff*/..*"]
  git log: {source: git-log(1)}
  git show: {source: git-show(1)}
  git blame:
    source: git-blame(1)
    exceptions: ["git blame*--*", "git blame*-*S*"]  # --contents, --ignore-revs-file and -S read any file
  git ls-files: {source: git-ls-files(1)}
  git rev-parse: {source: git-rev-parse(1)}
  ls: {source: ls(1)}
  pwd: {source: bash(1)}
  echo: {source: bash(1)}
  which: {source: which(1)}
  wc: {source: wc(1)}

# What still prompts, by the program that needs it. OpenCode matches the text as typed and reads a backslash as a
# slash, so each way to disguise an option is here too: quotes, braces, and a backslash within its name.
exceptions:
  every program: ["*>*", "*<*", "*$*", "*`*", "*(*"]  # redirections, variables, substitutions, zsh's glob qualifiers
  git: ["git *--ou*", "git *--o/*", "git *-/*", "git *'*", 'git *"*', "git *{*",  # --output writes a file
        "git *.env*", "git *.pem*", "git *.key*"]
  wc: ["wc *--*", "wc *-/*", "wc *'*", 'wc *"*', "wc *{*"]  # --files0-from quotes a file's text in its errors

# Programs that are harmless only in some forms. A command that fits one of these regular expressions in full is
# allowed word for word, with no wildcard. None may admit free text, which could hold a secret.
exact:
  - {form: '(head|tail)( (-n ?|-c ?|-)[0-9]{1,6})?', source: "head(1), tail(1)"}
  - {form: 'sort( -[hnru]{1,3}){0,2}', source: sort(1)}
  - {form: 'uniq( -[cdu])?', source: uniq(1)}
  - {form: 'git branch( (-[arv]{1,3}|--all|--list|--show-current)){0,2}', source: git-branch(1)}
  - {form: 'git (stash list|worktree list|tag)', source: "git-stash(1), git-worktree(1), git-tag(1)"}
  - {form: 'true|date|whoami|uname( -[amrs])?', source: "true(1), date(1), whoami(1), uname(1)"}

# Programs that mostly read, but that no pattern makes safe. The report says why they still prompt.
left_out:
  cat: can print .env or a key through a glob
  head: with a file, can print .env or a key
  tail: with a file, can print .env or a key
  nl: can print .env or a key through a glob
  grep: can print .env or a key
  rg: can print .env or a key, and --pre runs a program
  sed: -i and the w command write, and the e command runs a program
  awk: its script can write and run programs
  find: quotes can hide -delete and -exec from a pattern
  xargs: runs any program
  env: runs any program, and prints keys
