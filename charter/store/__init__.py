"""Transactions on refs/charter, and the rebuildable index for reading it."""
