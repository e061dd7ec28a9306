# Keeps the code in step with spec/.
runnerKind: claude-code
promptDocumentIds:
  - prompts/implement
defaultContextDocumentIds:
  - store
verify: scripts/test
