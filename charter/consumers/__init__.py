"""Consumers: their files, their registration, and the work that they match."""
