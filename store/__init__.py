"""State that outlives the process, in SQLite: the ledger of attempts, cooldowns and sessions.

`records`, `outcomes` and `notes` say what is stored. They are plain types, which decisions may import.
`store` writes on a thread of its own, `database` opens and migrates the file, `salvage` reads damaged records,
and `reports` adds up the ledger.

`reservations` holds the money set aside for requests under way.

It touches only tokenweir.db and the lock files in `spenders/`, and never holds a prompt, an output or a key.
"""
