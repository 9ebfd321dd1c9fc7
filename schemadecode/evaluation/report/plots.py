"""The reports' plots, as SVG. No pyplot, which keeps global state and may want a screen."""

from __future__ import annotations

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from .tables import Row

_COLOURS = ("#9ecae9", "#4c8fc7", "#17446e", "#e08a3c", "#5b9a5f", "#8d6bb0")
_PLAIN: dict[str, Any] = {"parse_math": False}  # model text may hold dollar signs


def _axes(height: float) -> Any:
    axes = Figure(figsize=(9, height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_axisbelow(True)
    return axes


def _svg(axes: Any) -> str:
    text = io.StringIO()
    # Text stays text, so the browser's fonts draw the glyphs that matplotlib's own lack.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        axes.figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def _errors(rate: Row) -> list[list[float]]:
    return [[max(0, rate["share"] - rate["low"])], [max(0, rate["high"] - rate["share"])]]


def validity_plot(summary: list[Row]) -> str:
    rows = [row for row in summary if row["split"] == "all"]
    arms, penalties = (list(dict.fromkeys(row[key] for row in rows)) for key in ("arm", "penalty"))
    axes, width = _axes(4), 0.8 / len(penalties)
    colours = {penalty: _COLOURS[index % len(_COLOURS)] for index, penalty in enumerate(penalties)}
    for row in rows:
        at = arms.index(row["arm"]) - 0.4 + width * (penalties.index(row["penalty"]) + 0.5)
        unforced, colour = row["valid_unforced"], colours[row["penalty"]]
        axes.bar(at, unforced["share"], width * 0.9, color=colour, yerr=_errors(unforced), ecolor="#777")
        axes.bar(
            at, row["forced"]["share"], width * 0.9, unforced["share"], fc="none", ec=colour, hatch="///"
        )
    keys = [Patch(color=colour, label=f"penalty {penalty}") for penalty, colour in colours.items()]
    keys.append(Patch(fc="none", ec="#555", hatch="///", label="valid by a forced ending"))
    axes.figure.legend(handles=keys, loc="outside upper center", ncols=min(4, len(keys)), frameon=False)
    axes.set_xticks(range(len(arms)), arms)
    axes.set(ylim=(0, 1.02), ylabel=f"valid outputs, of {rows[0]['schemas']} schemas")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y", color="#e4e4e4")
    return _svg(axes)


def rates_plot(rows: list[Row], label: str, value: str) -> str:
    rows = [row for row in rows if row[value]][:40]
    axes = _axes(0.8 + 0.3 * len(rows))
    for at, row in enumerate(rows):
        axes.barh(-at, row[value]["share"], color=_COLOURS[1], xerr=_errors(row[value]), ecolor="#555")
    axes.set_yticks([-at for at in range(len(rows))], [row[label][:60] for row in rows], **_PLAIN)
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", color="#e4e4e4")
    return _svg(axes)


def error_plot(curve: list[Row]) -> str:
    axes = _axes(3.5)
    axes.plot(
        [each["kept"] for each in curve], [each["error"] for each in curve], color=_COLOURS[2], marker="."
    )
    axes.set(
        xlim=(0, 1.01), ylim=(0, None), xlabel="values kept, the surest first", ylabel="wrong among them"
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.grid(color="#e4e4e4")
    return _svg(axes)


def step_plot(candidates: list[Row]) -> str:
    axes, places = _axes(3.2), np.arange(len(candidates))
    stages = {"raw": "the model's own", "before": "among the allowed", "after": "after the penalty"}
    for index, (stage, label) in enumerate(stages.items()):
        heights = [each[stage] for each in candidates]
        axes.bar(places + 0.27 * (index - 1), heights, 0.25, color=_COLOURS[index], label=label)
    axes.set_xticks(places, [f"{each['token']!r:.14}\n{each['role']}" for each in candidates], **_PLAIN)
    axes.set_ylabel("probability")
    axes.legend(frameon=False)
    return _svg(axes)


def heat_map(steps: Sequence[Row]) -> str:
    """Steps across, and each one's leading candidates down."""
    changes = np.full((max(len(step["candidates"]) for step in steps), len(steps)), np.nan)
    for column, step in enumerate(steps):
        changes[: len(step["candidates"]), column] = [
            each["after"] - each["before"] for each in step["candidates"]
        ]
    axes, reach = _axes(3), max(0.01, np.nanmax(abs(changes)))
    mesh = axes.pcolormesh(
        np.arange(len(steps)),
        np.arange(len(changes)) + 1,
        changes,
        cmap="RdBu",
        vmin=-reach,
        vmax=reach,
        shading="nearest",
        rasterized=True,
    )
    axes.figure.colorbar(mesh, label="change in probability")
    axes.set(xlabel="step (grey: forced, or no such candidate)", ylabel="candidate", facecolor="#c9c9c9")
    axes.invert_yaxis()
    return _svg(axes)
