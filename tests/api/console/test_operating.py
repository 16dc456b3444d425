"""The console's dead letters and charts, on a cluster, in Chromium."""

import json
import re
import signal
from contextlib import contextmanager

from playwright.sync_api import expect

from support.deployment import eventually
from support.driving import assert_accessible, click, follow, sign_in
from support.sources import produce


@contextmanager
def ingest_frozen(site):
    (ingest,) = site.workers
    ingest.popen.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        ingest.popen.send_signal(signal.SIGCONT)


def test_a_dead_letter_is_corrected_in_a_stall_and_junk_is_dismissed(page, site, stack, scope):
    key, topic = site.key("default"), f"{site.env['MEMSTREAM_KAFKA_PREFIX']}.events"
    http = site.http_of(key)

    def waiting():
        return http.get("/v1/status").json()["dead_letters"]

    def bury(*values):
        before = waiting()
        produce(stack.kafka, topic, *values)
        eventually(lambda: waiting() == before + len(values), every_s=0.2)

    # The letter to correct is the last of the second page, so a new one pushes it off.
    bury({"scope": scope, f"<b>{scope}": "Gate code changed"})
    bury(*[b"junk"] * 99)
    sign_in(page, site, key)
    page.get_by_role("link", name=re.compile(f"^{waiting()} dead letters waiting")).click()
    follow(page, "Show more")
    letter = page.locator(".letter", has_text=f"<b>{scope}")
    letter.locator("summary").click()
    click(letter, "Replay")
    expect(letter.get_by_role("alert")).to_contain_text("Not replayed")
    corrected = json.dumps({"scope": scope, "text": "Gate code changed"})
    letter.get_by_label("Value").fill(corrected[:-9])
    bury({"scope": scope, "latecomer": 1})
    junk = page.locator(".letter", has_text="latecomer")
    expect(junk).to_have_count(1)
    expect(page.locator(".letter")).to_have_count(101)
    page.keyboard.type(corrected[-9:])
    expect(letter.get_by_label("Value")).to_have_value(corrected)

    before = waiting()
    junk.locator("summary").click()
    click(junk, "Dismiss")
    expect(junk).to_have_count(0)
    with ingest_frozen(site):
        click(letter, "Replay")
        expect(letter).to_contain_text("Replayed, waiting for ingest")
        # The line runs up to the right edge, though ingest announces nothing.
        expect(page.locator("#freshness .line")).to_have_attribute("d", re.compile(r"L300,"))
    expect(letter).to_contain_text(f"It became this memory in {scope}.")
    assert waiting() == before - 2

    page.reload()
    letter.locator("summary").click()
    expect(letter.locator(".memory .text")).to_have_text("Gate code changed")
    follow(page, "Show dismissed letters")
    junk.locator("summary").click()
    expect(junk.get_by_label("Value")).to_be_visible()
    assert_accessible(page)

    expect(page.locator("#latency")).to_contain_text("Kafka producers are not timed")

    def refusal_shows():
        assert http.post("/v1/events", json={"scope": scope}).status_code == 422
        page.wait_for_timeout(300)
        return re.search(r"\d writes? refused", page.locator("#latency").inner_text())

    eventually(refusal_shows)
