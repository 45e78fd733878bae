"""Which of pyarrow's patterns mean the same to us. It uses RE2, and we Rust's regex."""

import re

_ESCAPED = r"\\[-.^$*+?()\[\]{}|\\/nt]"
# Only we take `[`, `&&`, `--` and `~~` in a class for operators.
_MEMBER = rf"(?:{_ESCAPED}|[^-\[\]\\&~^])"
_CLASS = rf"\[\^?(?:{_MEMBER}(?:-{_MEMBER})?)+\]"
_REPEAT = r"(?:[*+?]|\{(?:0|[1-9][0-9]*)(?:,(?:0|[1-9][0-9]*)?)?\})\??"
_ITEM = rf"(?:{_ESCAPED}|{_CLASS}|[^\\\[\]{{}}(*+?|^$])(?:{_REPEAT})?"
_SHARED_SYNTAX = re.compile(rf"(?:{_ITEM}|\((?:\?:)?|[|^$])*")


def is_shared_regex(pattern: str) -> bool:
    r"""It has no flags, and no class such as `\d` or `\w`, which RE2 keeps to ASCII."""
    return _SHARED_SYNTAX.fullmatch(pattern) is not None


def as_like(text: str) -> str:
    """The LIKE pattern that only this text matches."""
    return re.sub(r"([%_\\])", r"\\\1", text)
