"""Record types and their pure rules.

Records are msgspec structs, which validate on decoding and take a few milliseconds to import. pydantic validates only
the files that people write, so that a read never imports it.
"""
