"""Tokenizes text into search terms. Terms are alphanumeric, so none can be parsed as query syntax."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing

MAX_WORD_LENGTH = 80
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, where spaces do not delimit search terms.
UNSPACED_SCRIPTS = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
)
INDIC_SIGNS = "\u0900-\u0963\u0970-\u0dff"
WORD = re.compile(rf"([{UNSPACED_SCRIPTS}]+)|((?:[^\W{UNSPACED_SCRIPTS}]|[{INDIC_SIGNS}])+)")
ACCENT = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f]")
# Matches the word boundaries in `parseHTTPHeader` and `max_age`, but not in `URLs`.
WORD_BOUNDARY = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
STOP_WORDS = frozenset(
    """a about above after again against all also am an and any are as at be because been before being below between
    both but by can could d did didn do does doesn doing don down during each few for from further had has have having
    he her here hers herself him himself his how i if in into is isn it its itself just ll m me might more most my
    myself no nor not now of off on once only or other our ours ourselves out over own re s same she should so some such
    t than that the their theirs them themselves then there these they this those through to too under until up ve very
    was we were what when where which while who whom whose why will with would you your yours yourself""".split()  # noqa: SIM905
)


def extract_terms(texts: Sequence[str]) -> list[list[str]]:
    """Return the terms of each text, in order. One batch is much faster than one call per text."""
    split = [list(_split_words(text, is_query=False)) for text in texts]
    stems = _stem_words({word for words in split for word in words})
    return [[stems.get(word, word) for word in words] for words in split]


def parse_query(query: str) -> list[str]:
    """Return the unique terms of `query`, without stop words unless it has no other words."""
    words = set(_split_words(query, is_query=True))
    words = words - STOP_WORDS or words
    stems = _stem_words(words)
    return sorted({stems.get(word, word) for word in words})


def _split_words(text: str, *, is_query: bool) -> Iterator[str]:
    if not text.isascii():
        text = unicodedata.normalize("NFC", ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    for run, word in WORD.findall(text):
        if run:
            yield from (run[start : start + 2] for start in range(len(run) - 1))
            if not is_query or len(run) == 1:
                yield from run
        elif word.isalnum() and (word.islower() or word.istitle()):
            yield word.casefold()[:MAX_WORD_LENGTH]
        else:
            parts = [part.casefold()[:MAX_WORD_LENGTH] for part in WORD_BOUNDARY.split(word) if part]
            yield from parts
            if len(parts) > 1:
                yield "".join(parts)[:MAX_WORD_LENGTH]


def _stem_words(words: set[str]) -> dict[str, str]:
    """Map English words to stems with SQLite's Porter stemmer, which is accessible only through fts5vocab."""
    english = [word for word in words if word.isascii() and word.isalpha()]
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE words USING fts5(word, content='', tokenize='porter ascii')")
        db.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(words, instance)")
        db.execute("INSERT INTO words VALUES (?)", [" ".join(english)])
        return {english[position]: stem for position, stem in db.execute("SELECT offset, term FROM stems")}
