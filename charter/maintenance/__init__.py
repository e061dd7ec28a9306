"""Validates and repairs a clone: its specs, settings, store, hooks and agent settings."""
