"""What the user can set, and the reading and editing of the files that people write by hand.

- `settings` and `quirks` declare every key and its default, from the building blocks in `schema`.
- `loading` merges the file, the environment (`variables`) and flags.
- `paths` says where files are, and `token` keeps the token. `shipped` reads the package's own YAML files quickly.
- `processes` starts tokenweir's own code as another process, and `code` tells when that code has been replaced.
- `files` reads YAML and `jsonc` reads JSON with comments. `yaml_edit` and `jsonc_edit` change one value in place.

It may import only `core`. It reads the environment and touches files, but no socket. The pure packages import only
its declarations.
"""
