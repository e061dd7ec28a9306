"""Reviews a commit range: changed specs, the state of each consumer, and drift."""
