"""Unattended work. All of it runs in the engine, a process of its own that starts on first use.

- `job` is the record of one piece of work, and `records` keeps them in the `database`.
- `engine` is what each feature is handed, and says how a feature plugs in. `features` lists them.
- `turn` takes one prompt to its result, and `unattended` does so on an OpenCode server of our own.
- `bridge` finds the user's own OpenCode, over a `plugin_connection`, and `delivery` prompts a session through it.
- `dispatch` starts jobs that are due, `api` answers the command line and the plugin, and `main` is the process.
- `chores` run on a timer, `summary` tells the proxy of jobs, and `machines` notices a dead machine.

Only this folder imports DBOS. Other processes reach it through `client/engine.py`.
"""
