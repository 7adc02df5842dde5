"""One unchanging view of the settings, routes, keys and ranks, and what can be told from it.

`snapshot` loads the view, `keys` finds the keys that tokenweir holds, and `credentials` says which one a route gets.
`choices` gives the chain of a session that `/weir use` has moved.
`describe`, `warnings` and `checks` explain the view to a person.

It reads files and the environment, and opens no socket, so commands use it with no proxy running.
"""
