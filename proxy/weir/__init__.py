"""The answers to `/weir` in OpenCode. The plugin only relays them.

- `endpoint.py`: POST /status/weir, and the list of subcommands.
- `call.py`: what a subcommand is given.
- `choosing.py`: `use`, `mode` and `race`, and the route for `ask`.
- `reporting.py`: `status`, `models`, `cuts` and `reset`.

None calls a provider, and no answer holds a key, a prompt or an output.
"""
