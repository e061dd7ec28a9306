"""The CLI. Each command parses its arguments, calls an operation and renders the result."""
