"""The quota that providers say is left, and whether it is enough for a request.

`headers` turns a reply's headers into readings, `level` says what a reading means later on, `book` keeps the
readings of each route and account, and `shortage` decides between sending, waiting and passing a route over.
"""
