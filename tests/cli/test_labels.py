"""No label counts as something else unnoticed, in any format."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_horizon as ph
from polars_horizon._cli import main

COHORT = pl.DataFrame(
    {
        "time": [1, 2, 2, 3, 5, 6, 7],
        "event": [1, 1, 0, 0, 1, 0, None],
        "risk": [0.9, 0.3, 0.5, 0.4, 0.6, 0.2, 0.7],
        "status": ["dead", "dead", "alive", "alive", "dead", "alive", "[Not Available]"],
        "detail": ["dead", "dead", "alive", "moved", "dead", "alive", None],
        "only": ["dead", "dead", "unknown", "unknown", "dead", "unknown", None],
        "code": [1, 1, 0, 0, 1, 0, 9],
        "site": ["North", "North", "north", "north", "north", "North", "North"],
    }
)
EXPECTED = ph.auc(COHORT, horizon=4, missing="drop")


@pytest.fixture(params=["csv", "parquet"])
def run(request, tmp_path):
    rows, scores = tmp_path / f"rows.{request.param}", tmp_path / "scores.parquet"
    getattr(COHORT, f"write_{request.param}")(rows)

    def command(flags, *more):
        usual = ["--metrics", "auc", "--missing", "drop", "-o", str(scores)]
        horizon = [] if "--outcome" in flags else ["--horizon", "4"]
        status = main(["evaluate", str(rows), *usual, *horizon, *flags.split(), *more])
        return None if status else pl.read_parquet(scores)

    return command


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--event status --case dead", "['[Not Available]', 'alive']. List those"),
        ("--event status --case dead --censored alive", "labels ['[Not Available]']"),
        ("--event status --cause dead --censored alive", "would count as a competing event"),
        ("--outcome status --case dead", "mean controls after --non-case"),
        ("--event only --case dead", "['unknown']"),
        ("--event code --case 1", "--na 'code=VALUE'"),
        ("--event code --case 1 --censored 0 1 9", "not also listed"),
        *((f"--{flag} site", "both 'North' and 'north'") for flag in ("by", "model", "strata")),
    ],
)
def test_refused(run, capsys, flags, message):
    assert run(flags) is None
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "flags",
    [
        ["--event status --case dead --na", "[Not Available]"],
        ["--event status --cause dead --censored alive --na", "[Not Available]"],
        ["--event detail --case dead --censored alive moved"],
        ["--event only --case dead --censored unknown"],
        ["--event code --case 1 --na code=9"],
    ],
)
def test_labels_once_named(run, flags):
    assert_frame_equal(run(*flags), EXPECTED)


def test_names_can_be_kept_apart(run):
    expected = ph.auc(COHORT, horizon=4, missing="drop", by="site")
    assert_frame_equal(run("--by site --exact-names"), expected)
