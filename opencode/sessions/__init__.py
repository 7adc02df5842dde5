"""Driving the sessions of a running OpenCode server, whichever its version and however it is reached.

- `driver` is what callers use, and `transport` is how a driver reaches a server.
- `version1` and `version2` are the two drivers. `versions` picks one.
"""
