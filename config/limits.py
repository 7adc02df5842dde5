"""Sizes past which input is refused. Each sits far above real use."""

BODY_BYTES = 64 * 1024 * 1024  # a request, after decompression too, or a reply that does not stream
EVENT_BYTES = 16 * 1024 * 1024  # one event of an upstream stream
NESTING = 250  # levels of JSON; orjson writes no deeper
VALUES = 4_000_000  # objects, arrays and commas in one JSON text: each costs far more parsed than on the wire
