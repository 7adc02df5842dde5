"""Checks that stop a runaway or harmful session.

- `review` is the way in: it gives one attempt its notes, its hidden tools and the vetoes of its calls.
- Loops and the step cap: `progress` decides, from the cycles that `loops` finds and the steps that `turn` counts.
  `waiting` and `asked_repeats` excuse repeats that have a purpose.
- Text that repeats itself: `repetition`, with `fences` to tell code from prose.
- Shell commands: `commands` judges what `shell/` reads, with `harms`, `changes`, `rehearsals` and `permission`.
  `places` says where a path leads, and `jobs` knows the commands that would create a job unasked.

Guards return verdicts and notes, which the proxy acts on. They do no I/O, read no clock and run no command,
and may not import `routing`, `pruning` or anything above them.
"""
