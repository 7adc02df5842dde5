"""Chat, Responses and Messages behind one view of a conversation."""
