"""What a page is made of. All of it is plain text, which the template escapes."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Paragraph:
    text: str
    kind = "paragraph"


@dataclass(frozen=True)
class Points:
    """A list under a heading."""

    heading: str
    entries: list[str]
    warns: bool = False
    kind = "points"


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


Row = tuple[tuple[str, ...], list[Value]]


@dataclass(frozen=True)
class Table:
    caption: str
    key_titles: list[str]
    value_titles: list[str]
    groups: dict[str, list[Row]]  # Rows under their headings, which may be empty.
    spans: dict[str, int] = field(default_factory=dict)  # Titles over several value columns.
    kind = "table"


@dataclass(frozen=True)
class Figure:
    caption: str
    source: str  # A data URL.
    kind = "figure"


Block = Paragraph | Points | Facts | Table | Figure


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]
