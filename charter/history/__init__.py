"""Detects spec changes in git's history, and keeps each work tree's view of its documents."""
