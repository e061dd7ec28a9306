- id: charter-check
  name: Check the staged specs
  entry: charter check --staged
  language: python
  files: '(?i)\.(md|markdown)$|^\.charter/'
  pass_filenames: false
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"

- id: charter-sync
  name: Queue work for changed specs
  entry: charter sync
  language: python
  # These stages are given no files, and without `verbose` what was queued would not be shown.
  always_run: true
  verbose: true
  pass_filenames: false
  stages: [post-commit, post-merge, post-rewrite]
  minimum_pre_commit_version: "3.2.0"
