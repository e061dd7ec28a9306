"""Charter: commits to Markdown specs become work for coding agents. The Python API is `charter.api`."""
