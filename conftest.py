import polars as pl
import pytest

import polars_horizon as ph


@pytest.fixture(autouse=True)
def _docstring_names(doctest_namespace):
    """What the examples in docstrings take for granted."""
    if not doctest_namespace:
        cohort = pl.DataFrame(
            {
                "time": [1, 2, 2, 3, 5, 6],
                "event": [1, 1, 0, 0, 1, 0],
                "risk": [0.9, 0.3, 0.5, 0.4, 0.6, 0.2],
            }
        )
        doctest_namespace.update(pl=pl, ph=ph, cohort=cohort, predictions=ph.simulate(300))
