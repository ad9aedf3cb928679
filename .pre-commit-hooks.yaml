- id: coase-check
  name: coase check
  description: Check that code cites design decisions that exist and are current.
  entry: coase check
  language: python
  # Changing or deleting a decision breaks citations in files that the commit does not touch.
  pass_filenames: false
  always_run: true
