"""Putting the report's page together. The template escapes everything that users wrote."""

from pathlib import Path

import jinja2
import vl_convert

from leafwatch.backtesting.result import Result
from leafwatch.report import charts
from leafwatch.schemas.message import class_text
from leafwatch.terminal import case_of, percent
from leafwatch.whole_files import replacing


def write_report(path: Path, title: str, results: list[Result]) -> None:
    """Show the first result in detail and, if there are more, all of them side by side."""
    result = results[0]
    summary = result.summary()
    specs = {
        "accuracy": charts.accuracy_chart(result),
        "ps": charts.statistic_chart(result, "ps"),
        "ls": charts.statistic_chart(result, "ls"),
        "labels": charts.labels_chart(result),
        "calibration": charts.calibration_chart(summary["calibration"]["bins"]),
    }
    if len(results) > 1:
        specs["comparison"] = charts.comparison_chart(results)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {"percent": percent, "case": case_of, "name": class_text}
    templates.filters["count"] = "{:,}".format
    page = templates.get_template("page.html").render(
        title=title,
        result=result,
        results=results,
        summary=summary,
        rows_a_point=charts.rows_a_point(result),
        specs=specs,
        vega=vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;"),
    )
    with replacing(path) as partial:
        partial.write_text(page, encoding="utf-8")
