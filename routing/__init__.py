"""Which route answers, at what effort, and what its failures mean."""
