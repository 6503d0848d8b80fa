"""The order in which a sheet's formulas are computed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import polars as pl

from .values import Axes, Value


class Node(NamedTuple):
    expression: pl.Expr
    inputs: tuple[Value, ...]
    is_point: bool = False  # an entry of its one input, a vector


class Schedule(NamedTuple):
    stages: list[list[Value]]  # Each reads only earlier ones, and the inputs.
    inputs: list[Value]  # These come from the data, or from other axes.


def scheduled(nodes: Mapping[Value, Node], wanted: Collection[Value], axes: Axes) -> Schedule:
    """What has to be computed along exactly these axes, to have the values that are wanted."""
    depths: dict[Value, int] = {}
    inputs: dict[Value, None] = {}

    def depth(value: Value) -> int:
        node = nodes.get(value)
        if node is None or node.is_point or value.axes != axes:
            inputs[value] = None
            return 0
        if value not in depths:
            depths[value] = 1 + max(map(depth, node.inputs), default=0)
        return depths[value]

    # A value that only others need waits until just before them, so that few vectors live at once.
    due = {value: depth(value) for value in wanted}
    stages: defaultdict[int, list[Value]] = defaultdict(list)
    for value in reversed(depths):
        stages[due[value]].append(value)
        for read in nodes[value].inputs:
            due[read] = min(due.get(read, due[value]), due[value] - 1)
    return Schedule([stages[number] for number in sorted(stages)], list(inputs))
