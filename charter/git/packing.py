"""Writes, merges and replaces pack files. No ref moves."""

from collections.abc import Iterable, Sequence, Set
from pathlib import Path

from charter.git.process import run_git
from charter.git.repository import Repository

PACK_RATIO = 8  # Size ratio of consecutive packs. Each has its own copy of the ref's trees, so there should be few.
PACK_COMMAND = ("-c", "core.fsync=pack,pack-metadata", "pack-objects", "--quiet", "--non-empty", "--delta-base-offset")
PACK_SUFFIXES = (".idx", ".pack", ".rev", ".bitmap", ".mtimes", ".promisor", ".keep")
"""In order of deletion. git ignores a pack without an index."""


def pack_history(repo: Repository, tips: Sequence[str], packed: Sequence[str]) -> None:
    """Pack the objects reachable from `tips` but not `packed`. A failure only wastes disk space, and is ignored."""
    revisions = "".join(f"{line}\n" for line in (*tips, *(f"^{commit}" for commit in packed))).encode()
    options = ("--revs", "--unpacked", "--incremental", str(_get_pack_directory(repo) / "pack"))
    if run_git(repo.root_directory, *PACK_COMMAND, *options, stdin=revisions).returncode == 0:
        run_git(repo.root_directory, "prune-packed", "--quiet")


def merge_small_packs(repo: Repository) -> None:
    """Merge packs until each has PACK_RATIO times the objects of all smaller ones together.

    `git repack --geometric` fails in a partial clone before git 2.53. Promisor packs are merged only with each
    other, because their marker is what permits the objects that they reference to be absent.
    """
    if has_precious_objects(repo):
        return
    packs = [pack for pack in _list_packs(repo) if not (_has_marker(pack, ".keep") or _has_marker(pack, ".mtimes"))]
    for is_promisor in (False, True):
        group = sorted((_count_objects(pack), pack) for pack in packs if _has_marker(pack, ".promisor") == is_promisor)
        merge_count = smaller_object_count = 0
        for position, (object_count, _) in enumerate(group, start=1):
            if object_count < PACK_RATIO * smaller_object_count:
                merge_count = position
            smaller_object_count += object_count
        if selected := [pack for _, pack in group[:merge_count]]:
            _replace_packs(repo, selected, [pack.name for pack in selected], "--stdin-packs")


def delete_objects(repo: Repository, oids: Set[str]) -> None:
    """Delete every loose and packed copy of `oids`. Every other object stays readable throughout."""
    for oid in oids:
        (repo.common_dir / "objects" / oid[:2] / oid[2:]).unlink(missing_ok=True)
    for pack in _list_packs(repo):
        packed_oids = repo.run_git("show-index", stdin=pack.with_suffix(".idx").read_bytes()).split()[1::3]
        if not oids.isdisjoint(packed_oids):
            _replace_packs(repo, [pack], (oid for oid in packed_oids if oid not in oids))


def has_precious_objects(repo: Repository) -> bool:
    """Return whether `extensions.preciousObjects` forbids deleting objects and packs."""
    return repo.try_git("config", "--local", "--type=bool", "--get", "extensions.preciousObjects") == "true"


def rebuild_commit_graph(repo: Repository) -> None:
    """Rebuild the commit-graph if there is one: `git fsck` fails while it lists a commit that is absent."""
    info_directory = repo.common_dir / "objects" / "info"
    files = [*info_directory.glob("commit-graph"), *info_directory.glob("commit-graphs/commit-graph-chain")]
    for file in files:
        file.unlink(missing_ok=True)
    if files:
        run_git(repo.root_directory, "commit-graph", "write", "--reachable", "--no-progress")


def _replace_packs(repo: Repository, old_packs: Sequence[Path], input_lines: Iterable[str], *options: str) -> None:
    """Durably write the pack that `input_lines` describe to `git pack-objects`, then delete `old_packs`."""
    directory = _get_pack_directory(repo)
    stdin = "".join(f"{line}\n" for line in input_lines).encode()
    # `--missing` keeps a partial clone from fetching.
    hashes = repo.run_git(*PACK_COMMAND, "--missing=allow-any", *options, str(directory / "pack"), stdin=stdin).split()
    new_packs = [directory / f"pack-{pack_hash}.pack" for pack_hash in hashes]
    for suffix in (".promisor", ".keep"):
        if any(_has_marker(pack, suffix) for pack in old_packs):
            for pack in new_packs:
                pack.with_suffix(suffix).touch()
    obsolete_packs = [pack for pack in old_packs if pack not in new_packs]
    _delete_multi_pack_index(directory, obsolete_packs)
    for pack in obsolete_packs:
        for suffix in PACK_SUFFIXES:
            pack.with_suffix(suffix).unlink(missing_ok=True)


def _delete_multi_pack_index(directory: Path, obsolete_packs: Sequence[Path]) -> None:
    """Delete it if it lists one of `obsolete_packs`, as `git repack -d` does."""
    files = [file for file in directory.rglob("multi-pack-index*") if file.is_file()]
    contents = (file.read_bytes() for file in files)
    if any(pack.stem.encode() in content for content in contents for pack in obsolete_packs):
        for file in files:
            file.unlink(missing_ok=True)


def _get_pack_directory(repo: Repository) -> Path:
    return repo.common_dir / "objects" / "pack"


def _list_packs(repo: Repository) -> list[Path]:
    """Return the complete packs. A leading dot marks the temporary output of a running `git repack`."""
    return [pack for pack in _get_pack_directory(repo).glob("[!.]*.pack") if _has_marker(pack, ".idx")]


def _has_marker(pack: Path, suffix: str) -> bool:
    return pack.with_suffix(suffix).exists()


def _count_objects(pack: Path) -> int:
    """Read the object count, which follows the signature and the version in the pack's header."""
    with pack.open("rb") as file:
        return int.from_bytes(file.read(12)[8:])
