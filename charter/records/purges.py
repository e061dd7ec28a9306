"""The record of a purged secret, which makes every other clone purge it too."""

from charter.records.base import Model, Record


class SecretLocation(Model):
    """The location of a secret. Only a clone that has the blob has the secret, and can read it at these offsets."""

    blob: str
    start: int
    end: int
    is_escaped: bool  # Escaped as in a JSON string.


class Purge(Record, kw_only=True):
    record_type = "purges"
    display_name = "purge"

    purged_by: str
    sightings: list[SecretLocation]
