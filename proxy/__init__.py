"""The running proxy: an ASGI app, and the server around it.

`server.py` binds the port and `app.py` puts the app together. Each folder may import only those listed after it:

- `background/`: chores that run on a timer.
- `status/`: the proxy's own endpoints, and the status page.
- `weir/`: the answers to `/weir` in OpenCode.
- `relay/`: the path of a request. Start reading there.
- `state/`: what is held between requests.
- `upstream/`: calls to providers and other servers.
- `http/`: the client's side of a connection.

This package waits, sends and records. What to do is decided in `pruning`, `routing` and `guards`, which do no I/O.
"""
