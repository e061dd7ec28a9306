"""Regular expressions for well-known credentials."""

# Each starts with its vendor's fixed prefix, so that ordinary code and prose do not match.
_SHAPES = "|".join(
    (
        r"sk-(?:ant|proj|svcacct|admin|let|or)-[\w=-]{20,}",
        r"sk-[A-Za-z0-9]{32,}",
        r"[sr]k_live_[A-Za-z0-9]{16,}",
        r"gh[pousr]_[A-Za-z0-9]{30,}",
        r"github_pat_\w{22,}",
        r"glpat-[\w-]{20,}",
        r"xox[abeprs]-[A-Za-z0-9-]{10,}",
        r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
        r"AIza[\w-]{35}",
        r"npm_[A-Za-z0-9]{36}",
        r"pypi-AgE[\w-]{50,}",
        r"hf_[A-Za-z0-9]{34,}",
        r"eyJ[\w-]{10,1000}\.eyJ[\w-]{10,8000}\.[\w-]{10,}",
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----"
        r"(?:[\w\s+/=:,\\]|-(?!--)){40,8000}+-----END [A-Z ]{0,20}PRIVATE KEY-----",
    )
)
TOKEN_PATTERN = rf"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?=-----))(?:{_SHAPES})"
"""A token starts a word. An underscore or an escape such as `\\n` may precede it."""
