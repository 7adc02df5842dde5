"""Driving the sessions of a running OpenCode server, whichever its version and however it is reached.

- `driver` is what callers use. `transport` is how a driver reaches a server, and `http` is one such way.
- `version1` and `version2` are the two drivers, `common` is what they share, and `versions` picks one.
"""
