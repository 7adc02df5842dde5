"""Keeping a short-lived cache through a pause. docs/keep-warm.md says what that saves.

- `rule.py`: whether the next ping is worth its price.
- `renewal.py`: which requests may be renewed, and what a ping looks like.
- `estimate.py`: what pings saved, or would have saved, over recorded requests.

Nothing here sends. `proxy/background/keep_warm.py` does.
"""
