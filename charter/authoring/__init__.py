"""Builds the records that a person or an agent writes, with the author determined and secrets redacted."""
