"""Calls to providers and other servers.

- `transport.py`: `Upstream`, through which every call goes.
- `aiohttp_transport.py`: the sockets, TLS and HTTP proxies under it.
- `headers.py`: which headers and key a provider gets. `query.py`: the same for the query string.
- `windows.py`: what is known of each route's real window. `ollama.py` and `listed_window.py` ask for it, through
  `model_server.py`.

It may use `http/`, but not `Services`: the caller passes in each address, key and time limit.
"""
