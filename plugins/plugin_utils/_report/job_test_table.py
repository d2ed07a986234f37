"""The job test's table: a line for each node."""

from __future__ import annotations

from collections.abc import Sequence

from .._validate.job_test.results import Figure, JobTest, RailFigure
from .report_types import Row

TITLES = ("NODE", "COMPUTED ON", "TFLOPS", "WITHIN GB/s", "NETWORK", "BETWEEN GB/s", "VERDICT")


def job_test_cells(rows: Sequence[Row]) -> list[list[str]]:
    table = [list(TITLES)]
    for row in rows:
        if test := row["job_test"]:
            first, *more = _between_words(test) or ["-"]
            slowest = min((card["tflops"] for card in test["cards"]), key=_worst_first, default=None)
            figures = [_figure_words(slowest), _figure_words(test["within"]), test["network"] or "-", first]
            table.append([row["host"], computed_on(test), *figures, row["verdict"]])
            table += [["", "", "", "", "", words] for words in more]
    return table


def _figure_words(figure: Figure | None) -> str:
    if figure is None:
        return "-"
    mark = " WRONG" if figure["is_wrong"] else "" if figure["passed"] else " SLOW"
    return f"{figure['value']:g}{mark}"


def _between_words(test: JobTest) -> list[str]:
    pairs = [
        f"{_figure_words(pair['gb_per_second']) if pair['gb_per_second'] else 'no result'} with {pair['partner']}"
        for pair in test["pairs"]
    ]
    return pairs + list(map(_rail_words, test["rails"]))


def _rail_words(rail: RailFigure) -> str:
    if rail["gbit_per_second"] is None:
        return f"{rail['port']}: FAILED"
    return f"{rail['port']}: {rail['gbit_per_second']:g} Gb/s{'' if rail['passed'] else ' SLOW'}"


def _worst_first(figure: Figure) -> tuple[bool, bool, float]:
    return not figure["is_wrong"], figure["passed"], figure["value"]


def computed_on(test: JobTest) -> str:
    models = [card["model"] for card in test["cards"]]
    return ", ".join(f"{models.count(model)} x {model}" for model in dict.fromkeys(models)) or "-"
