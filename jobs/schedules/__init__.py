"""Prompts that run in a fresh session: again and again, or once.

- `times` reads what a person types, and `cron` says when an expression fires.
- `order` checks a request and makes its job. `adding` is the call that stores it.
- `permissions` keeps a job within those of the session that asked. `feature` plugs all this into the engine.
- `recurrence` turns a schedule that is due into a firing, and `firing` runs that.
"""
