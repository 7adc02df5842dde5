"""Workflows: steps with dependencies, each run as a subagent.

- `graph` and `file` read and check what is asked for. `casting` and `permissions` work out what each step may do.
- `stored` makes records of it. The `conductor` runs them on one of the `stages`, with writers taking turns at
  their `folders`.
- `briefing` passes results on, and `feature` has the engine's calls.
"""
