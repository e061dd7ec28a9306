"""Applies other clones' purges to this clone, before any record is merged or sent."""

from collections.abc import Callable

from charter.errors import InvalidError, UnavailableError
from charter.git.history import diff_commits
from charter.records.purges import Purge
from charter.sharing.validation import parse_fetched_record
from charter.store.integrity import REF
from charter.store.pruning import prune_old_history
from charter.store.purge import Scrubber, read_secrets
from charter.store.store import Store


def apply_remote_purges(store: Store, shared_tip: str, warn: Callable[[str], None]) -> None:
    repo, secrets = store.repo, set()
    for edit in diff_commits(repo, store.get_tip(), shared_tip, [f".charter/{Purge.record_type}"]):
        try:
            purge = parse_fetched_record(edit.new.path, repo.objects.read(edit.new.blob)) if edit.new else None
        except ValueError:
            continue
        secrets |= read_secrets(repo, purge) if isinstance(purge, Purge) else set()
    if not secrets:
        return
    scrubber = Scrubber(repo, secrets)
    try:
        if store.replace_history(lambda: (scrubbed := scrubber.scrub_history(REF)) and scrubbed.tip):
            warn("A secret that another clone purged was removed from this clone too.")
    except InvalidError as error:
        warn(f"A purge by another clone was not applied. {error.message}")
        return
    try:
        prune_old_history(store, scrubber, shared_tip)
    except UnavailableError as error:
        warn(f"Old objects here still contain a purged secret. {error.message} Run `charter purge` with that secret.")
