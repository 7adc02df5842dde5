"""What a running proxy holds between requests.

`Services`, in `services.py`, owns the long-lived objects: the config snapshot, the store, the routes' health, and
those defined beside it, such as the clock, the sessions, the event bus and the cache of parsed histories.
`meter.py` keeps spending within its caps. `leases.py` counts the `tokenweir run` commands that use the proxy.

It may use the store, `upstream/` and `http/`. It knows nothing of a request's path.
"""
