"""The ASGI app and everything that touches a socket."""
