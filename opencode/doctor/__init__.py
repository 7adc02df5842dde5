"""Checks of OpenCode's config, for `tokenweir doctor`.

`layers` reads each config file apart, so that a finding can name its file. `checks` runs the checks,
among them `routing` (do requests reach the proxy?) and `references` (does what the config names exist?).
`logins` says why a login goes directly to its vendor.

It reads files and the environment, and writes nothing. It may import `install` and `wiring`.
"""
