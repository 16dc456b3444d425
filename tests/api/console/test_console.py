"""The console, in Chromium. One file, so that its tests share one browser."""

import json
import os
import re
import signal
import subprocess

import pytest
from playwright.sync_api import Error, expect

from memstream_workers.api.auth.keyfile import editing
from support.driving import ask, assert_accessible, click, confirm, follow, sign_in
from support.keyed import keyed_deployment
from support.sources import produce

MARKUP = "<img src=x onerror=\"document.title='ran'\"><b>bold</b> &amp; #?%26+"
ALLERGY = {"id": "a", "session": "mon", "role": "user", "text": "I am allergic to peanuts."}


def texts(page):
    return page.locator(".memory > .text")


def test_a_key_opens_it_and_revoking_the_key_clears_it(page, site, tenant):
    tenant.say({"session": "mon", "text": "Relined"})
    page.goto(f"{site.url}/console")
    ask(page, "Key", "msk_wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown")

    sign_in(page, site, site.key(tenant.name, "read"))
    page.locator(".session .open").click()
    expect(texts(page)).to_have_text("Relined")
    expect(page.get_by_role("button", name=re.compile("Forget|Edit|Pin"))).to_have_count(0)
    with page.expect_download() as saved:
        click(page, "Markdown")
    assert "> Relined" in saved.value.path().read_text()
    with editing(site.keys_file) as keys:
        keys.pop()
    expect(page.locator("#health")).to_have_text("Locked")
    assert "Relined" not in page.content()


def test_a_link_signs_in_and_leaves_no_key_in_the_address(browser, tmp_path):
    with keyed_deployment(tmp_path) as server, browser.new_page() as page:
        url, key = server.url, server.key()
        page.goto(f"{url}/#key=msk_stale")
        expect(page.get_by_label("Key", exact=True)).to_be_visible()
        page.goto(f"{url}/#key={key}")
        expect(page.locator("#key")).to_have_text("default · admin")
        assert page.url == f"{url}/"


def test_the_empty_page_has_a_command_and_a_box_that_both_work(page, tenant):
    tenant.visit()
    command = page.locator(".command").inner_text()
    assert_accessible(page)
    page.get_by_label("Text").fill("The gate code changed.")
    click(page, "Remember")
    expect(texts(page)).to_have_text("The gate code changed.")

    env = os.environ | {"MEMSTREAM_API_KEY": tenant.key, "no_proxy": "127.0.0.1"}
    subprocess.run(["sh", "-c", command], env=env, check=True, capture_output=True)
    expect(texts(page).first).to_contain_text("peanuts")
    expect(page.locator("#tiers")).to_contain_text("2 hot")
    for chart in ("throughput", "latency", "freshness", "tiers"):
        expect(page.locator(f"#{chart} .line").first).to_have_attribute("d", re.compile(r"^M\d"))


def test_search_has_filters_and_pages_and_the_address_holds_them(page, tenant):
    tenant.say(
        *(
            {"session": "dock", "role": ("user", "assistant")[n % 2], "text": f"Crate {n} of clay"}
            for n in range(50)
        )
    )
    tenant.visit(tab="search")
    ask(page, "Query", "clay crate")
    expect(texts(page)).to_have_count(20)
    hit = page.locator(".memory").first
    shares = [float(text.replace("−", "-")) for text in hit.locator(".why b").all_inner_texts()]
    assert sum(shares) == pytest.approx(float(hit.locator(".score strong").inner_text()), abs=0.05)

    page.get_by_text("Filters", exact=True).click()
    page.get_by_label("Role").select_option("user")
    click(page, "Apply")
    expect(page.locator(".who")).to_have_text(["user"] * 20)
    assert_accessible(page)
    follow(page, "Next")
    expect(texts(page)).to_have_count(5)
    page.reload()
    expect(texts(page)).to_have_count(5)
    wanted = texts(page).last.inner_text()

    follow(page.locator(".memory").last, "Open in session")
    expect(page.locator("[aria-current=location] .text")).to_have_text([wanted])
    page.go_back()
    expect(texts(page).last).to_have_text(wanted)
    ask(page, "Query", "orbital mechanics of Neptune")
    expect(page.get_by_text("Nothing is relevant")).to_be_visible()
    expect(texts(page)).to_have_count(0)
    page.go_back()
    expect(page.get_by_label("Query")).to_have_value("clay crate")


def test_a_long_session_opens_at_either_end_and_every_scope_is_reached(page, tenant):
    tenant.say(*({"id": f"t{n}", "session": "long", "text": f"Turn {n}"} for n in range(2000)))
    tenant.say(*({"scope": f"a{n:03}", "text": "x"} for n in range(101)))
    tenant.visit(scope="s")
    follow(page, "Last turn")
    expect(page.get_by_text("Turn 1999", exact=True)).to_be_in_viewport()
    follow(page, "Earlier turns")
    expect(texts(page).first).to_have_text("Turn 1851")
    page.reload()
    expect(page.get_by_text("Turn 1900", exact=True)).to_be_in_viewport()
    follow(page, "First turn")
    expect(page.get_by_text("Turn 0", exact=True)).to_be_in_viewport()

    click(page, "Show more of 102")
    page.locator(".scope-list a", has_text="a100").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("a100")
    page.goto(page.url.replace("a100", "a1OO"))
    expect(page.get_by_text("This scope is unknown")).to_be_visible()


def test_a_failed_call_looks_failed_and_holds_its_result(page, tenant):
    def step(kind, call, text, **flags):
        metadata = {"tool_call_id": call, **flags}
        return {"session": "ci", "kind": kind, "tool": "sh", "text": text, "metadata": metadata}

    tenant.say(
        step("tool_call", "1", "make test"),
        step("tool_call", "2", "ls"),
        step("tool_result", "2", "src"),
        step("tool_result", "1", "3 of 9 did not pass", failed=True),
    )
    tenant.visit(scope="s", session="ci")
    expect(texts(page)).to_have_text(["make test", "3 of 9 did not pass", "ls", "src"])
    expect(page.locator(".memory .memory > .text")).to_have_text(["3 of 9 did not pass", "src"])
    expect(page.locator(".failed > .text")).to_have_text(["make test", "3 of 9 did not pass"])
    assert_accessible(page)


def test_an_episode_is_edited_through_a_conflict_by_keyboard(page, tenant):
    tenant.say(*({"id": f"t{n}", "session": "mon", "text": f"Turn {n}"} for n in range(3)))
    tenant.visit(scope="s", session="mon", turn="t1")
    expect(page.locator("[aria-current=location]")).to_be_focused()
    press = page.keyboard.press
    press("Tab")
    press("Enter")
    expect(page.get_by_role("button", name="Unpin")).to_be_focused()
    press("Tab")
    press("Enter")
    expect(page.get_by_label("Text")).to_be_focused()
    page.keyboard.type("Mine: ")

    (read,) = tenant.client.fetch("s", ["t1"]).memories
    tenant.client.edit("s", "t1", read.version, text="Theirs")
    for key in ("Tab", "Tab", "Enter"):
        press(key)
    expect(page.locator(".theirs")).to_have_text("Theirs")
    assert_accessible(page)
    press("Enter")
    expect(texts(page)).to_have_text(["Turn 0", re.compile("Mine: "), "Turn 2"])
    expect(page.locator("[aria-current=location]")).to_contain_text("pinned")
    expect(page.locator("[aria-current=location] button:text('Edit')")).to_be_focused()


def test_a_forget_is_named_and_counted_and_what_is_shown_follows(page, tenant):
    echo = {"session": "mon", "role": "assistant", "text": "Noted: ALLERGIC TO PEANUTS."}
    tenant.say(ALLERGY, echo, {"session": "mon", "role": "user", "text": "Thanks."})
    tenant.http.post("/v1/dream", json={"scope": "s"}).raise_for_status()
    tenant.visit(scope="s")
    expect(page.locator(".session")).to_contain_text(re.compile("peanuts.*3 episodes"))
    tenant.say({"session": "tue", "text": "Later."})
    expect(page.locator(".session")).to_have_count(2)

    follow(page, "Memories")
    ask(page, "Containing", "allergic to peanuts")
    click(page, "Forget all that match")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(re.compile("allergic to peanuts.*2 episodes and 1 note"))
    confirm(page, "Cancel")
    assert tenant.client.stats("s").hot == 4
    click(page, "Forget all that match")
    confirm(page, "Forget")
    expect(page.get_by_text("Forgot 2 episodes and 1 note.")).to_be_visible()
    follow(page, "Sessions")
    expect(page.locator(".session").last).to_contain_text("1 episode ")
    assert "peanuts" not in page.content().lower()

    click(page, "Forget scope")
    expect(dialog).to_contain_text("Forget all of s?")
    confirm(page, "Forget")
    expect(page.get_by_text("erasure is not yet complete")).to_be_visible()
    tenant.client.tier("s")
    expect(page.get_by_text("Its erasure is complete")).to_be_visible()


def test_notes_are_dreamt_shown_brought_back_and_edited(page, tenant):
    lives = {"session": "mon", "role": "user", "time": "2026-03-01T09:00:00Z"}
    moved = lives | {"time": "2026-04-02T09:00:00Z", "text": "I live in Porto."}
    tenant.say(lives | {"text": "I live in Ghent."}, moved)
    tenant.visit(scope="s", tab="notes")
    click(page, "Dream now")
    expect(page.locator("#dreamt")).to_contain_text(re.compile("Read 2 episodes.*added"))
    note = page.locator("article.note")
    expect(note).to_contain_text(re.compile("2 Apr 2026.*Porto"))
    expect(page.locator("#index pre")).to_contain_text(".md")
    click(page, "Dream now")
    expect(page.locator("#dreamt")).to_contain_text(re.compile(r"Read 0 episodes\. \w"))

    follow(note, "1 source")
    follow(note, "Open in session")
    expect(page.locator("[aria-current=location] .text")).to_have_text([moved["text"]])
    page.go_back()
    follow(note, "History")
    expect(note.locator(".past")).to_contain_text("Ghent")
    assert_accessible(page)
    click(note, "Bring back")
    back = page.locator("article.note", has=page.locator("> .text", has_text="Ghent"))

    click(back, "Edit")
    (theirs,) = [each for each in tenant.client.notes("s").notes if "Ghent" in each.text]
    tenant.client.update_note("s", theirs.id, theirs.version, text="Lives in Ghent, Belgium.")
    page.get_by_label("Text").fill("Lives near Ghent.")
    click(page, "Save")
    expect(page.locator(".theirs")).to_contain_text("Belgium")
    confirm(page, "Replace it with mine")
    expect(back).to_contain_text("near Ghent")
    click(back, "Forget")
    confirm(page, "Forget")
    expect(back).to_have_count(0)


def test_a_context_and_a_timeline(page, tenant):
    tenant.say(
        {"id": "o", "session": "mon", "text": "Order 5120 broke, and was replaced by RX-7731."},
        *({"session": "tue", "text": f"Order {6000 + n} was delivered."} for n in range(30)),
        {"session": "wed", "text": "RX-7731 was refunded."},
    )
    tenant.visit(scope="s", tab="context")
    page.get_by_label("Budget in tokens").fill("150")
    ask(page, "Message", "What about order 5120?")
    expect(page.locator(".spent")).to_contain_text("of 150 tokens")
    wanted = tenant.client.context("s", "What about order 5120?", max_tokens=150).text
    expect(page.locator("pre.block")).to_have_text(wanted)
    assert_accessible(page)
    page.locator(".sources a", has_text="5120").first.click()
    expect(page.locator("[aria-current=location]")).to_contain_text("5120")

    follow(page, "Timeline")
    ask(page, "Name or identifier", "5120")
    expect(texts(page)).to_contain_text(["5120", "refunded"])
    expect(page.locator(".memory").last).to_contain_text("Linked through")


def test_nothing_old_is_shown_as_live_and_errors_clear(page, site, tenant):
    tenant.visit()
    tenant.say({"session": "mon", "text": "First."})
    reading, (ingest,) = page.locator("#freshness strong"), site.workers
    expect(page.locator("#freshness")).to_contain_text("peak")
    ingest.popen.send_signal(signal.SIGSTOP)
    try:
        tenant.client.send([{"scope": "s", "text": f"Crate {n}"} for n in range(37)])
        expect(page.locator("#freshness")).to_contain_text("37 events waiting")
        expect(reading).to_have_text(re.compile(r"^([3-9]|\d\d)(\.\d)? s$"))
    finally:
        ingest.popen.send_signal(signal.SIGCONT)

    page.route("**/v1/**", lambda route: route.abort())
    follow(page, "Memories")
    expect(page.locator("#content .problem")).to_contain_text("does not answer")
    expect(page.locator(".chart strong")).to_have_text(["–"] * 4)
    page.unroute("**/v1/**")
    expect(texts(page)).to_have_count(38)
    expect(page.locator(".problem")).to_have_count(0)
    expect(reading).to_have_text("–")


def test_stored_text_stays_text_and_fits_a_phone(page, tenant):
    def shown_as_text(selector):
        first = page.locator(selector).first
        expect(first).to_contain_text("onerror")
        assert first.bounding_box()["y"] < 700
        assert page.locator("main img, main b:text('bold')").count() == 0
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 390

    names = dict.fromkeys(("id", "scope", "session", "actor", "kind"), MARKUP)
    tenant.say(names | {"text": MARKUP + "W" * 300})
    tenant.client.add_note(MARKUP, MARKUP)
    page.set_viewport_size({"width": 390, "height": 740})
    page.emulate_media(color_scheme="dark")
    tenant.visit()
    shown_as_text(".session .title")
    page.locator(".session .open").click()
    expect(page.get_by_role("heading", level=2)).to_have_text(MARKUP)
    shown_as_text(".memory .text")
    assert_accessible(page)
    for tab, label, selector in (("Search", "Query", ".text"), ("Context", "Message", "pre")):
        follow(page, tab)
        ask(page, label, "bold")
        shown_as_text(selector)
    follow(page, "Notes")
    expect(page.locator("article.note .text")).to_have_text(MARKUP)
    click(page, "Scopes (1)")
    shown_as_text(".scope-list a")
    assert page.title() == "memstream"


def test_the_page_cannot_write_markup(browser, site):
    page = browser.new_page()
    page.goto(site.url)
    with pytest.raises(Error, match="TrustedHTML"):
        page.evaluate("() => { document.body.innerHTML = '<i>x</i>' }")
    page.context.close()


def test_a_dead_letter_shows_on_the_main_page_and_stays_marked(page, site, stack, scope):
    key = site.key("default")

    def waiting():
        return site.http_of(key).get("/v1/status").json()["dead_letters"]

    before, topic = waiting(), f"{site.env['MEMSTREAM_KAFKA_PREFIX']}.events"
    produce(stack.kafka, topic, {"scope": scope, f"<b>{scope}": "Gate code changed"})
    sign_in(page, site, key)
    page.get_by_role("link", name=re.compile(f"^{before + 1} dead letters? waiting")).click()
    letter = page.locator(".letter", has_text=f"<b>{scope}: is not a known field")
    letter.locator("summary").click()
    click(letter, "Replay")
    expect(letter.get_by_role("alert")).to_contain_text("refused")
    assert_accessible(page)
    letter.get_by_label("Value").fill(json.dumps({"scope": scope, "text": "Gate code changed"}))
    click(letter, "Replay")
    expect(letter).to_contain_text(f"Stored in {scope}")
    page.reload()
    expect(letter).to_contain_text("replayed: stored")
    assert waiting() == before


def test_what_a_spoken_request_hid_is_brought_back_or_erased(page, tenant):
    said = ["My PIN is 4412.", "Forget my PIN.", f"Off the record, I wrote {MARKUP}"]
    tenant.say(*({"session": "mon", "role": "user", "text": text} for text in said))
    tenant.client.dream("s")
    tenant.visit(scope="s", tab="hidden")
    markup, pin = page.locator(".request").nth(0), page.locator(".request", has_text="4412")
    expect(markup).to_contain_text(MARKUP)
    expect(pin).to_contain_text("hides 2 episodes and 0 notes")
    assert_accessible(page)

    click(markup, "Erase")
    confirm(page, "Erase")
    expect(page.locator(".request")).to_have_count(1)
    click(pin, "Bring back")
    expect(page.get_by_text("Nothing is hidden.")).to_be_visible()
    follow(page, "Memories")
    expect(texts(page).filter(has_text="Forget my PIN.")).to_have_count(1)
    assert "Off the record" not in tenant.client.copy("s").markdown()


def test_a_record_leads_to_its_turns_and_an_item_is_closed(page, tenant):
    task, answer = "Remind me to oil the hinge.", "The squeak is caused by a dry hinge."
    tenant.say(
        {"session": "a", "role": "user", "text": "Why does the door squeak?"},
        {"session": "a", "role": "assistant", "text": answer},
        {"session": "a", "role": "user", "text": task},
        {"session": "a", "kind": "session_end", "outcome": 1},
    )
    tenant.client.dream("s")
    tenant.visit(scope="s", session="a")
    expect(page.locator("#record summary")).to_contain_text("succeeded")
    assert_accessible(page)
    follow(page.locator("#record"), answer)
    expect(page.locator("[aria-current=location] .text")).to_have_text([answer])

    follow(page, "Open items")
    expect(texts(page)).to_have_text([task])
    click(page, "Mark as done")
    expect(page.get_by_text("Nothing is open.")).to_be_visible()
