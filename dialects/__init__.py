"""The four wire formats (chat, Responses, Messages and Gemini) behind one view of a request and of a reply.

- `dialect`: the four `Dialect`s, with every way in which other packages must treat them differently.
- `address`: where their requests are posted, and what the URL says of a request.
- `conversation` reads a request into the neutral `parts`. `fold` analyses those, and `tokens` estimates their size.
- `render` turns a conversation and its edits back into a request, in the same dialect or another.
- `events`: the neutral form of a reply. `stream/` follows a reply as it arrives.
- `request_format` and `reply_format` say what a dialect must implement, and `chat/`, `responses/` and `messages/` do.

It may import only `config` and `core`. It does no I/O and reads no clock. Every request and every streamed event
passes through it, so measure what you change.
"""
