"""An ordered pandas Categorical or Arrow dictionary is an Enum only where it is a score."""

import pandas as pd
import polars as pl
import polars.selectors as cs
import pyarrow as pa
import pytest

import polars_horizon as ph

pytestmark = pytest.mark.parametrize("kind", [pd.DataFrame, pa.table])


def ordered(codes, levels):
    return pd.Categorical.from_codes(codes, levels, ordered=True)


@pytest.mark.parametrize(("levels", "dtype"), [(["b", "a"], pl.Categorical), ([2, 1], pl.Int64)])
@pytest.mark.parametrize("argument", ["by", "model"])
def test_a_key_has_the_type_that_it_would_have_without_an_order(kind, levels, dtype, argument):
    frame = pd.DataFrame(
        {
            "id": [1, 2, 1, 2],
            "outcome": [1, 0, 1, 0],
            "key": ordered([0, 0, 1, 1], levels),
            "risk": ordered([1, 0, 0, 1], ["low", "high"]),
        }
    )
    result = ph.auc(kind(frame), **{argument: "key"})
    assert result.schema["key"] == dtype
    assert dict(result["key", "estimate"].rows()) == {levels[0]: 1, levels[1]: 0}


@pytest.mark.parametrize("levels", [["low", "mid", "high"], [3, 2, 1]])
@pytest.mark.parametrize(
    "risk",
    ["grade", ["grade"], {"old": "grade"}, pl.col("grade").alias("old"), cs.starts_with("gr")],
    ids=str,
)
def test_every_form_of_risk_is_scored_by_its_levels(kind, levels, risk):
    frame = kind(pd.DataFrame({"outcome": [1, 1, 0, 0], "grade": ordered([2, 1, 1, 0], levels)}))
    assert ph.auc(frame, risk)["estimate"].item() == 0.875
    assert ph.evaluate(frame, "auc", risk=risk)["estimate"].item() == 0.875
