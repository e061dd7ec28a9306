"""Sharing state between clones: selecting the records to push, and merging fetched records."""
