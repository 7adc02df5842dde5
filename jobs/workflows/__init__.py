"""Workflows: steps with dependencies, each run as a subagent.

- `graph` and `file` read and check what is asked for. `casting` and `permissions` work out what each step may do.
- `stored` makes records of it. The `conductor` runs them on one of the `stages`, and `folders` makes writers take turns.
- `briefing` passes results on, and `feature` has the engine's calls.
"""
