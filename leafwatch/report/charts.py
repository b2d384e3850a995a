"""The report's charts. Their data is thinned, so a page is small however long the stream."""

import math
from typing import Any

import altair as alt
import numpy as np

from leafwatch.backtesting.result import Result
from leafwatch.backtesting.scores import accuracy
from leafwatch.schemas.drift import Window
from leafwatch.terminal import case_of

GREEN, GREY, BLUE, RED, AMBER = "#1a7f4b", "#8b939c", "#2b6cb0", "#c0392b", "#c98a12"
_POINTS = 120
_LEAST_ROWS_A_POINT = 200
_WINDOWS = 600
_FEW_TICKS = alt.Axis(tickCount=5)
_SHARE = alt.Axis(format="%", tickCount=5)

Spec = dict[str, Any]


def accuracy_chart(result: Result) -> Spec:
    size = rows_a_point(result)
    points = []
    for start in range(0, max(1, len(result.truth) - size // 2), size):
        rows = slice(start, min(start + size, len(result.truth)))
        middle = result.first_row + (rows.start + rows.stop) // 2
        for name, said in (("leafwatch", result.decisions), ("frozen model", result.frozen)):
            share = accuracy(result.truth[rows], said[rows])
            points.append({"row": middle, "model": name, "accuracy": share})
    lines = (
        _chart(points)
        .mark_line(strokeWidth=2, point=alt.OverlayMarkDef(size=60, opacity=0))
        .encode(
            _row(result),
            alt.Y("accuracy:Q", axis=_SHARE, title=None, scale=alt.Scale(zero=False)),
            _colours("model", {"leafwatch": GREEN, "frozen model": GREY}),
            tooltip=["model:N", "row:Q", alt.Tooltip("accuracy:Q", format=".1%")],
        )
    )
    return _spec(alt.layer(*_verdict_marks(result, named=True), lines), 260)


def statistic_chart(result: Result, name: str) -> Spec:
    """PS or LS beside its threshold. Of windows that share a point, the highest is drawn."""
    windows = [event for _, event in result.events if isinstance(event, Window) and event.records]
    size = max(1, math.ceil(len(windows) / _WINDOWS))
    points = []
    for start in range(0, len(windows), size):
        window = max(windows[start : start + size], key=lambda each: getattr(each, name))
        row = result.first_row + min(round(window.time * result.rate), len(result.truth))
        for line, field in ((name.upper(), name), ("threshold", f"{name}_threshold")):
            value = getattr(window, field)
            points.append(
                {"row": row, "line": line, "value": None if value is None else value / 100}
            )
    lines = (
        _chart(points)
        .mark_line(strokeWidth=1.5, point=alt.OverlayMarkDef(size=60, opacity=0))
        .encode(
            _row(result),
            alt.Y("value:Q", axis=_SHARE, title=None),
            _colours("line", {name.upper(): BLUE, "threshold": GREY}),
            tooltip=["line:N", "row:Q", alt.Tooltip("value:Q", format=".1%")],
        )
    )
    return _spec(alt.layer(*_verdict_marks(result, named=False), lines), 120)


def labels_chart(result: Result) -> Spec:
    rows = np.linspace(result.first_row, result.first_row + len(result.truth), _POINTS).astype(int)
    points = []
    for reason in sorted({reason for _, _, reason in result.queries}):
        asked = [newest for _, newest, why in result.queries if why == reason]
        spent = zip(rows.tolist(), np.searchsorted(asked, rows).tolist(), strict=True)
        points += [{"row": row, "reason": reason, "labels": labels} for row, labels in spent]
    areas = (
        _chart(points)
        .mark_area(opacity=0.8)
        .encode(
            _row(result),
            alt.Y("labels:Q", title=None, axis=alt.Axis(tickCount=4)),
            alt.Color("reason:N", title=None, scale=alt.Scale(scheme="tableau10")),
            tooltip=["reason:N", "row:Q", "labels:Q"],
        )
    )
    return _spec(alt.layer(areas, *_verdict_marks(result, named=False)), 140)


def calibration_chart(bins: list[dict[str, float]]) -> Spec:
    whole = alt.Scale(domain=[0, 1])
    axes = (
        alt.X("confidence:Q", axis=_SHARE, scale=whole),
        alt.Y("accuracy:Q", axis=_SHARE, scale=whole, title=None),
    )
    ideal = _chart([{"confidence": end, "accuracy": end} for end in (0, 1)])
    shares = (alt.Tooltip(f"{name}:Q", format=".1%") for name in ("confidence", "accuracy"))
    dots = _chart(bins).mark_circle(color=GREEN, opacity=0.9)
    size = alt.Size("records:Q", legend=None, scale=alt.Scale(range=[15, 400]))
    layers = (
        ideal.mark_line(color=GREY, strokeDash=[4, 4]).encode(*axes),
        dots.encode(*axes, size, tooltip=[*shares, "records:Q"]),
    )
    return _spec(alt.layer(*layers), 220)


def comparison_chart(results: list[Result]) -> Spec:
    points = [
        {
            "policy": result.settings.policy,
            "budget": result.settings.budget,
            "labels": len(result.queries),
            "accuracy": result.accuracy,
        }
        for result in results
    ]
    shares = (alt.Tooltip(f"{name}:Q", format=".2%") for name in ("budget", "accuracy"))
    vertical = alt.Y("accuracy:Q", axis=_SHARE, title=None, scale=alt.Scale(zero=False))
    frozen = _chart([{"accuracy": accuracy(results[0].truth, results[0].frozen)}]).encode(vertical)
    lines = (
        _chart(points)
        .mark_line(point=alt.OverlayMarkDef(size=70))
        .encode(
            alt.X("labels:Q", title="labels bought", axis=_FEW_TICKS, scale=alt.Scale(zero=True)),
            vertical,
            alt.Color("policy:N", title=None, sort=None, scale=alt.Scale(scheme="dark2")),
            tooltip=["policy:N", "labels:Q", *shares],
        )
    )
    rule = frozen.mark_rule(color=GREY, strokeDash=[4, 4])
    name = frozen.mark_text(text="frozen model", color=GREY, align="right", x="width", dy=-8)
    return _spec(alt.layer(rule, name, lines), 240)


def rows_a_point(result: Result) -> int:
    records = len(result.truth)
    return max(min(_LEAST_ROWS_A_POINT, math.ceil(records / 4)), records // _POINTS)


def _verdict_marks(result: Result, named: bool) -> list[alt.Chart]:
    marks, last_named = [], -math.inf
    for row, verdict in result.verdicts:
        has_room = row - last_named > len(result.truth) / 25
        last_named = row if has_room else last_named
        marks.append(
            {
                "row": row,
                "name": case_of(verdict) if has_room else "",
                "verdict": f"{case_of(verdict)}: {verdict.summary}",
                "colour": AMBER if verdict.case == "01" else RED,
            }
        )
    base = _chart(marks).encode(_row(result), tooltip=["row:Q", "verdict:N"])
    colour = alt.ExprRef("datum.colour")
    rules = base.mark_rule(color=colour, strokeDash=[3, 3])
    names = base.mark_text(color=colour, y=-7, fontWeight="bold").encode(text="name:N")
    return [rules, names] if named else [rules]


def _chart(points: list[dict[str, Any]]) -> alt.Chart:
    return alt.Chart({"values": points})


def _row(result: Result) -> alt.X:
    domain = [result.first_row, result.first_row + len(result.truth)]
    scale = alt.Scale(domain=domain, nice=False)
    return alt.X("row:Q", scale=scale, axis=alt.Axis(grid=False, tickCount=8), title="row")


def _colours(field: str, colours: dict[str, str]) -> alt.Color:
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    return alt.Color(f"{field}:N", scale=scale, title=None)


def _spec(chart: alt.LayerChart | alt.FacetChart, height: int) -> Spec:
    styled = (
        chart.properties(width="container", height=height)
        .configure(font="system-ui, sans-serif", background="transparent")
        .configure_view(stroke=None)
        .configure_axis(gridColor="#e8ebee", labelFontSize=12, titleFontWeight="normal")
        .configure_axisY(minExtent=44, domain=False, ticks=False)
        .configure_legend(orient="top", labelFontSize=13, symbolStrokeWidth=3, symbolOpacity=1)
    )
    spec: Spec = styled.to_dict(validate=False)
    return spec
