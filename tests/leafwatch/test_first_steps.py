"""What a new user types first."""

import re

from leafwatch.agents.app import running
from leafwatch.agents.kafka.cluster import connect, new_topic
from leafwatch.schemas.settings.sources import load_settings
from tests.guides import ROOT, blocks, run_in_shell
from tests.live import Live
from tests.pipelines import orders, write_csv


def test_the_readmes_commands_on_your_own_data_run_as_written(tmp_path, bootstrap, pipeline):
    file = write_csv(tmp_path / "history.csv", *orders(1_300))
    file.write_text(file.read_text().replace("label", "class", 1))
    script = "".join(each for each in blocks("README.md", "sh") if "history.csv" in each)
    shown = run_in_shell(script, tmp_path, bootstrap=bootstrap, pipeline=pipeline, port=0)
    assert "How many labels to buy" in (tmp_path / "report.html").read_text()
    assert "300 sent: 300 predictions, 0 dead letters" in shown
    assert re.search(r"^classifier +1 ", shown, re.MULTILINE)


def test_the_production_guide_reads_a_topic_that_is_there_already(tmp_path, kafka_settings):
    name, topic = kafka_settings.pipeline, f"{kafka_settings.pipeline}-orders"
    existing = Live(kafka_settings, topics={"records": topic}, partitions=2)
    admin = connect(kafka_settings)
    admin.create_topics([new_topic(existing.settings, "records", 1)])[topic].result()
    records, labels = orders(900)
    records = [each | {"card": f"card-{row}"} for row, each in enumerate(records)]
    write_csv(tmp_path / "shop.csv", records[:600], labels[:600])
    changes = {
        "localhost:9092": kafka_settings.bootstrap,
        '"shop"': f'"{name}"',
        "pipeline shop": f"pipeline {name}",
        '# topics.records = "orders"': f'topics.records = "{topic}"',
    }

    def step(word):
        (script,) = (each for each in blocks("docs/production.md", "sh") if word in each)
        return re.sub("|".join(changes), lambda match: changes[match[0]], script)

    run_in_shell(step("leafwatch train"), tmp_path)
    with running(load_settings(file=tmp_path / "leafwatch.toml"), ["classifier"]):
        existing.send(records[600:])
        existing.expect("predictions", 300)
    assert "of 300 predictions" in run_in_shell(step("leafwatch backtest"), tmp_path)
    assert len(existing.raw("records")) == 300
    assert f"{name}.records" not in admin.list_topics(timeout=10).topics


def test_every_link_in_the_docs_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}

    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []
