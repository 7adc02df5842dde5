"""What tokenweir knows about OpenCode, its client. "OpenCode 1" and "OpenCode 2" are its major versions.

From the top down; each may import only what stands below it:

- `doctor` checks OpenCode's config, and `report` adds up its history.
- `install` edits that config for good; `launch` and `process` start OpenCode with no edit; `history` reads sessions.
- `wiring` finds OpenCode's files, and works out what they must say to reach the proxy.
- `sessions` drives the sessions of a running server.
- `requests` recognises what OpenCode sends. It is pure.

`plugin/` holds the JavaScript that runs inside OpenCode.
"""
