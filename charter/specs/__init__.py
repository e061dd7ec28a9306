"""Spec documents: parsing, the documents in HEAD, and their history."""
