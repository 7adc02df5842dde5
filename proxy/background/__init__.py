"""Chores that a running proxy does on a timer.

- `schedule.py`: which chores there are, and how often each runs.
- `reload.py`: takes up changed config files.
- `discovery.py`: refreshes the catalogue and the providers' model lists.
- `jobs.py`: passes on job events, and starts the jobs engine if jobs wait for it.
- `keep_warm.py`: renews the caches of paused sessions.

Chores may read files, call other servers and replace the snapshot in `Services`. No request waits for one.
"""
