"""Spans are marked with « and ». A new text without markers means that the passage was deleted."""

import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from charter.specs.anchoring.revision import TextRevision, find_quote, is_same_passage

INTRO = "This document describes how accounts are opened."
OUTRO = "Questions go to the platform team by mail."
RULE = "Every request must carry a signed token."
LOGIN = "## Login\n\nPasswords are checked against the directory.\n\n"
LOGOUT = "## Logout\n\nCookies are cleared in the browser.\n\n"

CASES = {
    "text added around": (f"«{RULE}»", f"{INTRO} «{RULE}» {OUTRO}"),
    "number changed": ("«Tokens expire after 30 minutes.»", "«Tokens expire after 45 minutes.»"),
    "first words replaced": ("«Clients retry a failed upload twice.»", "«All agents retry a failed upload twice.»"),
    "last words replaced": ("A «client retries the upload twice» a day.", "A «client retries the upload once» a day."),
    "rewrapped": ("Each request «must carry\na signed» token.", "Each\n  request «must\n  carry a signed»\n  token."),
    "rewrapped in a quote": ("> It «must carry\n> a signed» token.", "> It «must\n> carry a signed» token. Yes."),
    "line ends, BOM and emoji": (
        "\ufeff# 🎉\r\n\r\nSay 👩‍💻 «hello\r\nthere».\r\n",
        "# 🎉🎉\n\nSay 👩‍💻 «hello\nthere».\n",
    ),
    "space highlighted too": ("Send« the token »now.", "Please. Send« the token »now."),
    "made bold": ("It must «carry a signed» token.", "It must «carry **a** signed» token."),
    "no spaces in the script": ("说明。«令牌在三十分钟后过期。»", "前言。说明。«令牌在四十分钟后过期。»"),
    "moved and edited": (
        f"«{RULE}»\n\n{LOGIN}{LOGOUT}",
        f"{LOGIN}{LOGOUT}«Every request must carry a valid token.»",
    ),
    "list reordered": ("1. «Tea»\n2. Milk\n3. Jam\n", "1. Milk\n2. Jam\n3. «Tea»\n"),
    "repeated, section moved": (f"{LOGIN}«{RULE}»\n\n{LOGOUT}{RULE}\n", f"{LOGOUT}{RULE}\n\n{LOGIN}«{RULE}»\n"),
    "repeated, this copy deleted": (f"{LOGIN}«{RULE}»\n\n{LOGOUT}{RULE}\n", f"{LOGIN}{LOGOUT}{RULE}\n"),
    "repeated, other section deleted": (f"{LOGIN}{RULE}\n\n{LOGOUT}«{RULE}»\n", f"{LOGOUT}«{RULE}»\n"),
    "repeated, this copy edited": (
        f"{LOGIN}«{RULE}»\n\n{LOGOUT}{RULE}\n",
        f"{LOGIN}«Every request must carry a fresh token.»\n\n{LOGOUT}{RULE}\n",
    ),
    "copied": (f"{INTRO} «{RULE}»", f"{RULE}\n\n{INTRO} «{RULE}»"),
    "sentence split": (
        "«The server checks the token and then writes an audit record.»",
        "«The server checks the token. It then writes an audit record.»",
    ),
    "sentences joined": (
        "The server checks the token first. It writes an «audit record» afterwards.",
        "The server checks the token first and writes an «audit record» afterwards.",
    ),
    "sentence added inside": (f"«{INTRO} {OUTRO}»", f"«{INTRO} {RULE} {OUTRO}»"),
    "torn apart": (f"«{INTRO} Be brief.»\n\n{LOGIN}{LOGOUT}", f"«{INTRO}»\n\n{LOGIN}{LOGOUT}Be brief."),
    "replaced by other text": (f"{INTRO} «{RULE}» {OUTRO}", f"{INTRO} Logs are kept for a week. {OUTRO}"),
    "row deleted among its like": (
        "| read | 5 | per call |\n«| write | 5 | per call |»\n| list | 5 | per call |\n",
        "| read | 5 | per call |\n| list | 6 | per call |\n",
    ),
    "short, sentence edited": ("Each request needs a «token» to pass.", "Each call needs one «token» to pass."),
    "short, replaced": ("Send the «token» here. Keep the token safe.", "Send the key here. Keep the token safe."),
    "short, replaced by a longer word": (
        "The extension of the compiled addon binary «is» unusual.",
        "The extension of the compiled addon binary isolate unusual.",
    ),
    "short, half replaced": ("Send the «access token» with each call.", "Send the refresh token with each call."),
    "short, deleted before its twin": ("We feed «the» cat and the dog daily.", "We feed a cat and the dog daily."),
    "short, words reappear elsewhere": (
        f"Every request must carry a «signed token».\n\n{LOGIN}",
        f"{LOGIN}Nobody may print a signed token in logs.",
    ),
    "everything deleted": (f"«{RULE}»", ""),
}


def parse_markers(marked):
    text = marked.replace("«", "").replace("»", "")
    return text, (marked.index("«"), marked.index("»") - 1) if "«" in marked else None


@pytest.mark.parametrize(("before", "after"), CASES.values(), ids=CASES)
def test_follow(before, after):
    (old, span), (new, expected) = parse_markers(before), parse_markers(after)
    assert TextRevision(old, new).map_offsets(*span) == expected


@pytest.mark.parametrize("span", [(-1, 2), (2, 2), (3, 1), (0, 99), (3, 4)])
def test_offsets_that_contain_no_passage(span):
    assert TextRevision("one two", "one two three").map_offsets(*span) is None


def test_one_of_thousands_of_identical_lines():
    line = "- the very same line\n"
    start = 3000 * len(line)
    revision = TextRevision(line * 6000, f"Top.\n{line * 6000}End.\n")
    assert revision.map_offsets(start, start + 20) == (start + 5, start + 25)


@pytest.mark.parametrize("filler", [" ".join(f"w{number}" for number in range(9000)), "la " * 9000], ids=len)
def test_one_very_long_line(filler):
    old, span = parse_markers(f"first {filler} «over here» {filler.upper()}x last")
    new, expected = parse_markers(f"at the start {filler} «over here» {filler.upper()}x end")
    assert TextRevision(old, new).map_offsets(*span) == expected


def test_drift_by_small_steps_is_caught():
    words = RULE.split()
    text, span = RULE, (0, len(RULE))
    for index, word in enumerate(["Some", "gardens", "will", "grow", "one", "purple", "flower."]):
        words[index] = word
        span = TextRevision(text, text := " ".join(words)).map_offsets(*span)
    assert span == (0, len(text))
    assert not is_same_passage(RULE, text)
    assert is_same_passage(RULE, "Each request\nmust carry a valid token.")


@pytest.mark.parametrize(
    ("text", "quote", "expected"),
    [
        ("a b, a\nb, a b", "a b", [(0, 3), (10, 13)]),
        ("🎉 a\r\n  b, a\tb", " a b ", [(2, 8), (10, 13)]),
        ("> one\n> two", "one two", [(2, 11)]),
        ("a.c abc", "a.c", [(0, 3)]),
        ("one two", "three", []),
        ("one two", " ", []),
    ],
)
def test_find_quote(text, quote, expected):
    assert find_quote(text, quote) == expected


PIECES = [
    "a",
    "the",
    "token",
    "İ",
    "ß",
    "🎉",
    "令",
    ".",
    ". ",
    " ",
    "\n",
    "\r\n",
    "\n\n",
    "- ",
    "# ",
    "> ",
    "```\n",
    RULE,
]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=40).map("".join)


@settings(deadline=None)
@given(texts, texts, texts, texts, st.data())
def test_a_result_is_within_the_new_text(head, removed, added, tail, data):
    old, new = head + removed + tail, head + added + tail
    start = data.draw(st.integers(0, len(old) - 1))
    end = data.draw(st.integers(start + 1, len(old)))
    assert TextRevision(old, old).map_offsets(start, end) == (start, end)
    actual = TextRevision(old, new).map_offsets(start, end)
    assert actual is None or 0 <= actual[0] < actual[1] <= len(new)


@settings(deadline=None)
@given(st.permutations(range(6)), st.integers(0, 5), st.integers(0, 5), st.integers(20, 90), st.booleans())
def test_a_repeated_word_is_followed_through_moves_and_rewraps_until_deleted(order, selected, deleted, width, crlf):
    def build_paragraph(number, marked):
        rule = RULE.replace("signed", "«signed»") if marked else RULE
        return f"Part {number} is about topic{number} alone. {rule} That ends part {number}."

    old, span = parse_markers("\n\n".join(build_paragraph(number, number == selected) for number in range(6)))
    remaining = [
        textwrap.fill(build_paragraph(number, number == selected), width) for number in order if number != deleted
    ]
    new, expected = parse_markers("\n\n".join(remaining).replace("\n", "\r\n" if crlf else "\n"))
    assert TextRevision(old, new).map_offsets(*span) == expected
