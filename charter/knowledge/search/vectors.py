"""Vector similarity ranking, and its combination with keyword ranking."""

import math
from array import array
from collections.abc import Sequence

from charter.knowledge.search.index import SearchIndex

CALLER_MODEL = ""  # The model name for vectors that callers supplied with their entries.
VECTOR_WEIGHT = 0.5
BATCH_SIZE = 10_000


def store_vector(search: SearchIndex, key: int, model: str, vector: Sequence[float]) -> None:
    search.execute("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", key, model, _normalize_vector(vector).tobytes())


def compute_cosines(
    search: SearchIndex, model: str, vector: Sequence[float], where: tuple[str, list[object]]
) -> dict[int, float]:
    """Return the cosine similarity to `vector` of each passage with an equal-length vector from `model`."""
    unit, (condition, values) = _normalize_vector(vector), where
    sql = f"""SELECT key, vector FROM vectors CROSS JOIN passages USING (key)
              WHERE model = ? AND length(vector) = ? AND {condition}"""
    cursor, cosines = search.execute(sql, model, len(unit) * unit.itemsize, *values), dict[int, float]()
    while rows := cursor.fetchmany(BATCH_SIZE):
        keys, packed = zip(*rows, strict=True)
        cosines.update(zip(keys, _compute_dot_products(unit, packed), strict=True))
    return cosines


def blend_scores(by_words: dict[int, float], by_vector: dict[int, float]) -> dict[int, float]:
    """Return the weighted mean of both scores, each scaled to a maximum of 1. Rank fusion is worse than words alone."""
    sparse, dense = _scale_scores(by_words), _scale_scores(by_vector)
    if not (sparse and dense):
        return sparse or dense
    return {key: (1 - VECTOR_WEIGHT) * sparse.get(key, 0) + VECTOR_WEIGHT * dense.get(key, 0) for key in sparse | dense}


def _scale_scores(scores: dict[int, float]) -> dict[int, float]:
    best = max(scores.values(), default=0)
    return {key: score / best for key, score in scores.items() if score > 0}


def _normalize_vector(vector: Sequence[float]) -> array[float]:
    norm = math.hypot(*vector) or 1
    return array("f", [number / norm for number in vector])


def _compute_dot_products(unit: array[float], packed: Sequence[bytes]) -> list[float]:
    import numpy

    matrix = numpy.frombuffer(b"".join(packed), numpy.float32).reshape(len(packed), -1)
    products: list[float] = (matrix @ numpy.asarray(unit)).tolist()
    return products
