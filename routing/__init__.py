"""Which route answers, at what effort, and what its failures mean.

- Where a request may go: `chain` puts routes in order, `fleet` and `ranking` supply free ones, and `floor` and
  `abilities` rule some out.
- When a route fails: `failures` reads its error, `health` keeps its cooldown, and `no_route` words the last refusal.
- Before it fails: `quota` reads what providers say is left.
- What it may cost: `caps` says what the spending caps allow, and `cap_text` words that.
- How hard to think: `categories`, `assessment` and `risk` read the task, and `effort` and `governor` set the level.
- What to send: `adapt` fits a request to another model.

These are decisions only. They open no file or socket and read no clock: tables and the time are passed in.
"""
