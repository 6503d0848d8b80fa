"""What a page is made of. All of it is plain text, which the template escapes."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Facts:
    """Terms, each with its explanation."""

    entries: dict[str, str]
    kind = "facts"


@dataclass(frozen=True)
class Value:
    """A table cell, with an interval or a status in smaller print."""

    text: str
    detail: str = ""


@dataclass(frozen=True)
class Table:
    caption: str
    key_titles: list[str]
    value_titles: list[str]
    rows: list[tuple[tuple[str, ...], list[Value]]]
    kind = "table"


@dataclass(frozen=True)
class Figure:
    caption: str
    source: str  # A data URL.
    kind = "figure"


Block = Facts | Table | Figure


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block] = field(default_factory=list)
    # What the predictions could not support, and why.
    left_out: dict[str, str] = field(default_factory=dict)
