import dataclasses
from pathlib import Path

import msgspec
from playwright.sync_api import expect

from leafwatch.labelling.server import serving
from leafwatch.models.classes import Classes
from leafwatch.schemas.bulletins import Spent
from leafwatch.schemas.drift import Estimate, Incident
from tests.labellers import RECORD, query
from tests.live import wait_for

expect.set_options(timeout=60_000)


def shows(page, id_):
    expect(page.locator("#query-id")).to_have_text(id_)
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def press(page, key, then):
    page.keyboard.press(key)
    shows(page, then)


def key_of(page, name):
    return page.locator("#classes button", has_text=name).locator("kbd").inner_text()


def ranked(*ids):
    return [query(id_, priority=1 / place) for place, id_ in enumerate(ids, 1)]


def test_keys_answer_skip_undo_and_add_a_class(served, page):
    served.ask(*ranked("a", "b", "c"))
    page.goto(served.address)
    shows(page, "a")
    expect(page.locator("#classes button", has_text="guess")).to_contain_text("ok")
    press(page, key_of(page, "fraud"), then="b")
    assert served.labels() == [("a", "fraud")]
    press(page, "s", then="c")
    press(page, "u", then="b")
    press(page, "Control+z", then="a")
    page.keyboard.type("nsuspect 1")
    press(page, "Enter", then="b")
    page.reload()
    shows(page, "b")
    press(page, key_of(page, "suspect 1"), then="c")
    assert served.labels()[1:] == [("a", None), ("a", "suspect 1"), ("b", "suspect 1")]
    page.keyboard.press("s")
    page.get_by_role("button", name="Show the skipped ones again").click()
    expect(page.locator("#query")).to_be_visible()


def test_two_tabs_get_different_queries_and_an_audit_has_no_guess(served, page):
    served.ask(query("first", reason="audit"), query("second", reason="audit"))
    other = page.context.new_page()
    for tab, id_ in ((page, "second"), (other, "first")):
        tab.goto(served.address)
        shows(tab, id_)
        assert tab.locator(".guess, #guess b").count() == 0


def test_undoing_a_skip_says_so_if_someone_else_has_the_query(served, page):
    served.ask(*ranked("skipped", "following"))
    page.goto(served.address)
    shows(page, "skipped")
    press(page, "s", then="following")
    assert served.ids("colleague") == ["skipped"]
    page.keyboard.press("u")
    expect(page.locator("#problem")).to_contain_text("gone to someone else")
    shows(page, "following")


def test_an_answer_that_is_not_saved_stays_on_screen_and_says_so(served, page):
    served.ask(*ranked("kept", "next"))
    page.goto(served.address)
    shows(page, "kept")
    pending = []
    page.route("**/api/labels*", lambda route: pending.append(route))
    page.keyboard.type("112")
    wait_for(lambda: page.evaluate("1") and pending)
    assert page.locator("#recent li").count() == 0
    pending.pop().fulfill(status=503, json={"error": "Not saved."})
    expect(page.locator("#problem")).to_have_text("Not saved.")
    shows(page, "kept")
    assert not pending
    page.unroute("**/api/labels*")
    press(page, "1", then="next")
    expect(page.locator("#problem")).to_be_hidden()


def test_records_stay_text_and_fit_a_phone_and_nothing_comes_from_elsewhere(served, page):
    markup = "<img src=x onerror=alert(1)>"
    nested = {markup: markup, "items": [{"sku": "x" * 500}], "account": 12345678901234567891}
    record = RECORD | {"order": nested} | {f"field{n}": n for n in range(300)}
    served.ask(query(markup, record, reason=markup))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    response = page.goto(served.address)
    shows(page, markup)
    text = page.locator("#record").inner_text()
    assert text.count(markup) == 2
    assert "12345678901234567891" in text and "#1" in text
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("#skip")).to_be_in_viewport()
    assert all(url.startswith(served.address) for url in requests)
    assert "frame-ancestors 'none'" in response.headers["content-security-policy"]


def test_a_class_among_hundreds_is_found_by_typing(served, page, monkeypatch):
    names = [f"kind {n}" for n in range(400)]
    monkeypatch.setattr(served.labelling.outline, "classes", Classes(names))
    served.ask(*ranked("x", "y", "z", "end"))
    page.goto(served.address)
    shows(page, "x")
    press(page, "a", then="y")
    page.keyboard.type("/KIND 37")
    press(page, "Enter", then="z")
    page.keyboard.type("39")
    page.keyboard.press("ArrowDown")
    press(page, "Enter", then="end")
    assert served.labels() == [("x", "kind 10"), ("y", "kind 37"), ("z", "kind 139")]


def test_a_sheet_goes_down_and_comes_up(served, page):
    served.ask(*ranked("shown", "in-sheet"))
    page.goto(served.address)
    shows(page, "shown")
    with page.expect_download() as download:
        page.click("#download")
    sheet = Path(download.value.path()).read_bytes().replace(b"q~in-sheet,", b"q~in-sheet,odd")
    assert b"q~shown" not in sheet
    page.set_input_files("#file", {"name": "a.csv", "mimeType": "text/csv", "buffer": sheet})
    expect(page.locator("#sheet-note")).to_contain_text('line 2: there is no class "odd"')
    page.get_by_role("button", name="Add as new classes: odd").click()
    expect(page.locator("#sheet-note")).to_contain_text("Labels saved: 1.")
    assert served.labels() == [("in-sheet", "odd")]


def test_the_header_shows_the_pipelines_state(served, page):
    status = msgspec.structs.replace(
        wait_for(lambda: served.labelling.status),
        estimate=Estimate(
            time=0, accuracy=0.912, low=0.88, high=0.94, evidence=0, audit_need=0, learning_need=0
        ),
        budget=Spent(0.01, None, 1_000, 500_000, 4_321, 0),
        incidents=[Incident(time=0, id="1", cause="shift", state="open", summary="<b>Moved")],
    )
    body = msgspec.json.encode({"open": 0, "status": status, "error": None})
    page.route("**/api/status", lambda route: route.fulfill(body=body))
    page.goto(served.address)
    for text in ("91.2% 88.0% to 94.0%", "1% of records, 1,000 a day 4,321 asked", "1 open"):
        expect(page.locator("header")).to_contain_text(text)
    expect(page.locator("#notices li")).to_contain_text(["<b>Moved", "No trainer is running"])


def test_the_page_asks_for_its_token(served, page):
    token = "a-token-for-this-test"
    served.ask(query("guarded"))
    with serving(dataclasses.replace(served.settings, label_token=token)) as (address, _):
        page.goto(address)
        page.fill("#token", "wrong")
        page.keyboard.press("Enter")
        expect(page.locator("#wrong-token")).to_be_visible()
        page.fill("#token", token)
        press(page, "Enter", then="guarded")
        page.close()


def test_on_a_phone_eight_classes_are_in_view_and_the_guess_breaks_no_name(
    served, page, monkeypatch
):
    names = ["Approach", "Take-off run", "Descent", "Climb", "En route", "Landing", "Parked", "ok"]
    monkeypatch.setattr(served.labelling.outline, "classes", Classes(names))
    monkeypatch.setattr(served.labelling, "proposed_classes", list)
    served.ask(query("strike", prediction="Approach"))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(served.address)
    shows(page, "strike")
    buttons = page.locator("#classes button").all()
    assert len({button.bounding_box()["height"] for button in buttons}) == 1
    expect(buttons[-1]).to_be_in_viewport(ratio=0.99)
