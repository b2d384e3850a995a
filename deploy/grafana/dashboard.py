"""Builds dashboards/leafwatch.json. After a change, run: python deploy/grafana/dashboard.py"""

from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as model

FILE = Path(__file__).parent / "dashboards" / "leafwatch.json"
SOURCE = model.DataSourceRef("prometheus", "${source}")
PIPELINE = 'pipeline="$pipeline"'
# Series with these names are drawn as grey dashes, to set them off from what is measured.
GUIDES = "/^(threshold.*|limit|low|high)$/"


def series(name: str, *matchers: str) -> str:
    return f"leafwatch_{name}{{{', '.join([PIPELINE, *matchers])}}}"


def gauge(name: str, by: str = "") -> str:
    """One line, whichever copy of the agent reported it."""
    return f"max{_by(by)}({series(name)})"


def rate(name: str, by: str = "") -> str:
    return f"sum{_by(by)}(rate({series(name)}[$__rate_interval]))"


def _by(label: str) -> str:
    return f" by ({label}) " if label else ""


def quantiles(name: str) -> dict[str, str]:
    buckets = rate(f"{name}_bucket", "le")
    return {
        "median": f"histogram_quantile(0.5, {buckets})",
        "99th percentile": f"histogram_quantile(0.99, {buckets})",
    }


def chart(title: str, about: str, unit: str, lines: dict[str, str]) -> timeseries.Panel:
    dashes = [
        model.DynamicConfigValue("color", {"mode": "fixed", "fixedColor": "#8e8e8e"}),
        model.DynamicConfigValue("custom.lineStyle", {"fill": "dash", "dash": [6, 6]}),
    ]
    panel = timeseries.Panel().title(title).description(about).unit(unit).datasource(SOURCE)
    panel.span(8).height(8).override_by_regexp(GUIDES, dashes)
    panel.legend(common.VizLegendOptions().show_legend(True))
    panel.tooltip(common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI))
    for ref, (legend, query) in zip("ABCD", lines.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(ref).expr(query).legend_format(legend))
    return panel


def counts(title: str, about: str, lines: dict[str, str]) -> timeseries.Panel:
    """Stacked, since lines of the same small number would hide one another."""
    stacked = common.StackingConfig().mode(styles.StackingMode.NORMAL)
    return chart(title, about, "none", lines).stacking(stacked).fill_opacity(40).min(0).decimals(0)


def number(title: str, unit: str, query: str, otherwise: str, warn: int = 0) -> stat.Panel:
    steps = [model.Threshold(None, "text"), *([model.Threshold(warn, "orange")] if warn else [])]
    panel = stat.Panel().title(title).unit(unit).no_value(otherwise).datasource(SOURCE)
    panel.thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    panel.graph_mode(styles.BigValueGraphMode.NONE).span(6).height(4)
    return panel.with_target(prometheus.Dataquery().ref_id("A").expr(query).instant())


def is_it_right() -> list[stat.Panel | timeseries.Panel]:
    estimates = {"estimate": "accuracy_ratio", "watched model": "watched_accuracy_ratio"}
    drifted = series("verdict_timestamp_seconds", 'case=~"1.*"')
    return [
        number("Estimated accuracy", "percentunit", gauge("accuracy_ratio"), "no answers yet"),
        number("Open incidents", "none", f"sum({series('open_incidents')})", "unknown", warn=1),
        number("Since concept drift", "s", f"time() - max({drifted} > 0)", "none seen"),
        number("Model version", "none", gauge("model_version"), "none"),
        chart(
            "Accuracy",
            "Estimated from audits, with its interval.",
            "percentunit",
            {
                "{{model}}": " or ".join(
                    f'label_replace({gauge(name)}, "model", "{legend}", "", "")'
                    for legend, name in estimates.items()
                ),
                "low": gauge("accuracy_low_ratio"),
                "high": gauge("accuracy_high_ratio"),
            },
        ).span(24),
    ]


def what_changed() -> list[timeseries.Panel]:
    declared = gauge("verdict_timestamp_seconds", "case")
    return [
        chart(
            "Traffic shift (PS)",
            "How far records have moved between the monitoring tree's leaves. Needs no labels.",
            "percentunit",
            {"PS": gauge("ps_ratio"), "threshold": gauge("ps_threshold_ratio")},
        ),
        chart(
            "Implied change in loss (LS)",
            "Above zero, traffic has moved to where the model makes more mistakes.",
            "percentunit",
            {
                "LS": gauge("ls_ratio"),
                "threshold +": gauge("ls_threshold_ratio"),
                "threshold −": "-" + gauge("ls_threshold_ratio"),
            },
        ),
        chart(
            "Evidence of concept drift",
            "What the labels say. Reaching the threshold gives a verdict.",
            "percentunit",
            {"evidence": gauge("concept_evidence_ratio"), "threshold": "vector(1)"},
        ),
        counts(
            "Verdicts in the last 5 minutes",
            "01: the traffic changed. 10: the concept changed. 11: both.",
            {"case {{case}}": f"({declared} > bool time() - 300) > 0"},
        ),
        counts(
            "Open incidents",
            "`leafwatch status` describes them.",
            {"{{cause}}": gauge("open_incidents", "cause")},
        ),
        chart(
            "Predicted classes",
            "Shares of each window's predictions.",
            "percentunit",
            {"{{class}}": gauge("class_share_ratio", "class")},
        ).min(0),
    ]


def what_it_costs() -> list[timeseries.Panel]:
    charts = [
        chart(
            "Labels an hour",
            "Audits measure the model. The other queries teach it.",
            "short",
            {
                "asked, {{purpose}}": "3600 * " + rate("queries_total", "purpose"),
                "received": "3600 * " + rate("labels_total"),
            },
        ),
        chart(
            "Queries as a share of records",
            "Savings allow short bursts above the limit.",
            "percentunit",
            {
                "asked": f"{rate('queries_total')} / ({rate('predictions_total')} > 0)",
                "limit": gauge("budget_limit_ratio"),
            },
        ),
        chart(
            "Budget saved",
            "Labels that may be asked for at once if something changes.",
            "short",
            {"available": gauge("budget_available_labels")},
        ),
        chart(
            "Unanswered queries",
            "Neither answered nor expired.",
            "short",
            {"pending": gauge("pending_queries")},
        ),
        chart(
            "Answer delay", "From a query to its answer.", "s", quantiles("answer_delay_seconds")
        ),
        chart("Training time", "For each model built.", "s", quantiles("training_seconds")),
    ]
    return [each.min(0) for each in charts]


def is_it_keeping_up() -> list[timeseries.Panel]:
    versions = series("model_version")
    charts = [
        chart(
            "Throughput",
            "Records a second, over all classifiers.",
            "short",
            {
                "predictions": rate("predictions_total"),
                "dead letters, {{agent}}": rate("dead_letters_total", "agent"),
            },
        ),
        chart(
            "Latency",
            "From the timestamp of each batch's first record to its prediction.",
            "s",
            quantiles("latency_seconds"),
        ),
        chart(
            "Lag",
            "Messages not yet read.",
            "short",
            {"{{agent}}": f"sum by (agent) ({series('lag_messages')})"},
        ),
        counts(
            "Active agents",
            "One each of monitor, sampler and trainer, and any number of classifiers.",
            {"{{agent}}": "sum by (agent) (" + series("agent_status", 'status="active"') + ")"},
        ),
        chart(
            "Model version by worker",
            "Classifiers should follow the trainer closely.",
            "none",
            {"{{agent}} {{instance}}": versions},
        ).decimals(0),
        chart(
            "Model age by worker",
            "A model is published only when answers have changed it.",
            "s",
            {"{{instance}}": "time() - " + series("model_timestamp_seconds")},
        ),
    ]
    return [each.min(0) for each in charts]


def build() -> str:
    board = dashboard.Dashboard("leafwatch").uid("leafwatch").refresh("10s").time("now-30m", "now")
    board.tooltip(model.DashboardCursorSync.CROSSHAIR)
    board.with_variable(dashboard.DatasourceVariable("source").id("source").type("prometheus"))
    board.with_variable(
        dashboard.QueryVariable("pipeline")
        .id("pipeline")
        .datasource(SOURCE)
        .query("label_values(leafwatch_build_info, pipeline)")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
    )
    for question, panels in (
        ("Is the model right?", is_it_right()),
        ("What changed?", what_changed()),
        ("What is it costing?", what_it_costs()),
        ("Is it keeping up?", is_it_keeping_up()),
    ):
        board.with_row(dashboard.Row(question))
        for panel in panels:
            board.with_panel(panel)
    built = board.build()
    for index, each in enumerate(built.panels or [], 1):
        each.id_val = index
    return JSONEncoder(sort_keys=True, indent=2).encode(built) + "\n"


if __name__ == "__main__":
    FILE.write_text(build())
