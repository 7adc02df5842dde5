"""`tokenweir setup` and its undoing.

`plan` works out every change, with `edits` for a config file and `extras` for the `agents` and the `service`.
`apply` writes all of a plan or none. `record` is opencode-setup.json, which says what to take back.
`logins` lists a login in tokenweir.yml, and remembers which were offered.

Only this package writes to OpenCode's files or calls a service manager. It may import `wiring` and `requests`.
"""
