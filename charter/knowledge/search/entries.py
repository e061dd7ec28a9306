"""Updates the search index from the entries on the ref by tree diff, which also handles a rewound ref."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

import msgspec

from charter.git.history import diff_commits
from charter.git.repository import Repository
from charter.knowledge.search.index import SearchIndex, join_terms
from charter.knowledge.search.vectors import CALLER_MODEL, store_vector
from charter.knowledge.search.words import extract_terms
from charter.records.entries import Entry, hash_words
from charter.records.kinds import RETIRED_STATUSES
from charter.store.index import JSON_EACH, decode_record, encode_json_list
from charter.text import from_timestamp

ENTRIES_DIRECTORY = f".charter/{Entry.record_type}"
BATCH_SIZE = 5000
NEIGHBOUR_MICROSECONDS = 3600 * 10**6
MAX_SHARED_TERMS = 120


def index_entries(search: SearchIndex, repo: Repository, tip: str) -> None:
    if search.get_meta("tip") == tip:
        return
    tree, indexed = repo.objects.resolve(f"{tip}:{ENTRIES_DIRECTORY}"), search.get_meta("tree")
    if tree != indexed:
        if indexed and not repo.objects.resolve(indexed):
            search.remove_sources(search.fetch_column("SELECT source FROM passages WHERE shelf != 'sections'"))
            indexed = None
        edits = diff_commits(repo, indexed, tree, [])
        removed_ids = [PurePosixPath(old.path).stem for old, _ in edits if old]
        _replace_entries(search, repo, removed_ids, [new.blob for _, new in edits if new])
        search.set_meta("tree", tree)
    search.set_meta("tip", tip)


def hash_question(question: str) -> str:
    """Hash `question`, ignoring only case, whitespace and a final question mark or period."""
    return hash_words(question.casefold().strip().rstrip("?\uff1f.\u3002"))


def _replace_entries(search: SearchIndex, repo: Repository, removed_ids: list[str], blobs: list[str]) -> None:
    position_sql = f"SELECT key, thread FROM passages WHERE source IN {JSON_EACH}"
    positions = search.fetch_rows(position_sql, encode_json_list(removed_ids))
    search.remove_sources(removed_ids)
    is_first = not search.fetch_value("SELECT 1 FROM passages WHERE thread NOT NULL")
    added: dict[int, str | None] = {}
    for start in range(0, len(blobs), BATCH_SIZE):
        entries = list(_load_searchable_entries(repo, blobs[start : start + BATCH_SIZE]))
        texts = [_get_searchable_text(entry) for _, entry in entries]
        for (key, entry), text, terms in zip(entries, texts, extract_terms(texts), strict=True):
            added[_insert_passage(search, key, entry, text, terms)] = _get_thread(entry)
    changed = () if is_first else (*positions, *added.items())
    neighbours = {key: thread for position, thread in changed for key, _ in _find_neighbours(search, position, thread)}
    search.remove_postings([key for key in neighbours if key not in added])
    for key, thread in sorted((neighbours | added).items()):
        if thread is None:
            continue
        near = [term for _, own in _find_neighbours(search, key, thread) for term in own.split()[:MAX_SHARED_TERMS]]
        before = 0 if key in added else len(search.fetch_value("SELECT near FROM passages WHERE key = ?", key).split())
        sql = "UPDATE passages SET length = length - ? + ?, near = ? WHERE key = ?"
        search.execute(sql, before, len(near), join_terms(near), key)
    search.add_postings(list(neighbours | added))


def _load_searchable_entries(repo: Repository, blobs: Sequence[str]) -> Iterator[tuple[int, Entry]]:
    """Yield (key, entry) pairs. The key is the creation time in microseconds, so all clones sort entries alike."""
    for content in repo.objects.read_many(blobs):
        # The main index reports a record that cannot be read.
        with suppress(msgspec.DecodeError, ValueError, OverflowError):
            entry = decode_record(Entry, content)
            if entry.status not in RETIRED_STATUSES:
                yield max(0, round(from_timestamp(entry.created_at) * 10**6)), entry


def _get_searchable_text(entry: Entry) -> str:
    extra = (entry.note, entry.rationale, *(row.text for row in entry.rows), *entry.evidence, entry.body)
    return "\n".join(filter(None, (entry.name, entry.question, entry.text, *extra)))


def _get_thread(entry: Entry) -> str | None:
    """Return the group in which adjacent memories share search terms. Private memories are grouped by author."""
    if entry.kind != "memory":
        return None
    return f"private {entry.created_by}" if entry.private else "shared"


def _insert_passage(search: SearchIndex, key: int, entry: Entry, text: str, terms: list[str]) -> int:
    row = (
        "memories" if entry.kind == "memory" else "entries",
        *(entry.id, entry.kind, entry.topic, entry.created_by, entry.private, entry.expires_at, _get_thread(entry)),
        hash_question(entry.question) if entry.question else None,
        *(len(terms), join_terms(terms), "", None, None, text),
    )
    while not search.execute(f"INSERT OR IGNORE INTO passages VALUES (?{', ?' * len(row)})", key, *row).rowcount:
        key += 1
    if entry.vector:
        store_vector(search, key, CALLER_MODEL, entry.vector)
    return key


def _find_neighbours(search: SearchIndex, key: int, thread: str | None) -> list[tuple[int, str]]:
    """Return the key and terms of the previous and next memory in `thread`, within an hour of `key`."""
    if thread is None:
        return []
    nearest = "SELECT * FROM (SELECT key, own FROM passages WHERE thread = ?1 AND key {} ORDER BY key {} LIMIT 1)"
    before = nearest.format("BETWEEN ?2 - ?3 AND ?2 - 1", "DESC")
    after = nearest.format("BETWEEN ?2 + 1 AND ?2 + ?3", "")
    return search.fetch_rows(f"{before} UNION ALL {after}", thread, key, NEIGHBOUR_MICROSECONDS)
