# Run it in a project's folder: tokenweir jobs run audit-workflow.yml
name: audit
time_limit: 30m
cap: 2 # US dollars, for all the steps together
steps:
  # These two only read, so they run side by side.
  - id: errors
    agent: explore
    prompt: Find errors that are caught and then ignored. Give the file and line of each.
  - id: untested
    agent: explore
    prompt: List the public functions that no test calls.
  - id: write-up
    needs: [errors, untested]
    prompt: Check the findings, and write the ten that matter most to AUDIT.md. Change no other file.
