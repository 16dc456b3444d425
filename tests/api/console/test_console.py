"""The console, in Chromium. One file, so that its tests share one browser."""

import os
import re
import signal
import subprocess

import pytest
from playwright.sync_api import Error, expect

from memstream_workers.api.auth.keyfile import editing
from support.deployment import eventually
from support.driving import ask, assert_accessible, click, confirm, follow, sign_in
from support.keyed import keyed_deployment

MARKUP = "<img src=x onerror=\"document.title='ran'\"><b>bold</b> &amp; #?%26+"
ALLERGY = {"id": "a", "session": "mon", "role": "user", "text": "I am allergic to peanuts."}


def texts(page):
    return page.locator(".memory > .text")


def top_of(element):
    return pytest.approx(element.bounding_box()["y"], abs=2)


def lose_reply(page, path):
    """The next such request reaches the server, and its reply never comes back."""
    page.route(f"**/v1/{path}", lambda route: (route.fetch(), route.abort()), times=1)


def hold(page, path):
    """Keeps the next such request waiting. Returns a function that lets it go on."""
    held = []
    page.route(f"**/v1/{path}", lambda route: route.fallback() if held else held.append(route))

    def release():
        eventually(lambda: page.evaluate("1") and held)
        with page.expect_response(f"**/v1/{path}"):
            held[0].continue_()

    return release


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
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("has been revoked")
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
    page.get_by_label("Text").fill(" \u200b\n")
    click(page, "Remember")
    expect(page.get_by_role("alert")).to_have_text("Type what should be remembered.")
    page.get_by_label("Text").fill("The gate code changed.")
    page.get_by_role("button", name="Remember").dblclick()
    expect(texts(page)).to_have_text(["The gate code changed."])
    page.goto(page.url.partition("#")[0])
    expect(texts(page)).to_be_in_viewport(ratio=1)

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
    expect(hit.locator(".main")).to_contain_text(re.compile(r"^1\. \w+ match.*It holds words of"))
    hit.get_by_text("All reasons").press("Enter")
    expect(hit.get_by_text("The stems that it shares with the query.")).to_be_visible()
    *shares, score = (float(t.replace("−", "-")) for t in hit.locator("td").all_inner_texts())
    assert sum(shares) == pytest.approx(score, abs=0.5)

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

    page.goto(f"{page.url}&metadata=7")
    expect(page.get_by_role("alert")).to_have_text(re.compile("^Metadata must be given by key"))


def test_a_weak_match_says_why_it_is_above_a_better_one(page, tenant):
    asked = {"session": "a", "role": "assistant", "text": "Which glaze cracked?"}
    tenant.say(
        asked,
        {"session": "a", "role": "user", "text": "The green one from Hanna, sadly, last Tuesday."},
        *({"session": f"s{n}", "text": f"Invoice {n} was paid."} for n in range(30)),
    )
    tenant.visit(scope="s", tab="search", q="glaze cracked")
    first = page.locator(".memory").first
    expect(first).to_contain_text("The green one")
    expect(first.locator(".main")).to_contain_text(re.compile("weak match.*turns around it"))
    expect(first.locator(".main")).not_to_contain_text("holds words")
    expect(first.locator(".ahead")).to_contain_text("Hit 2 is a better match")


def test_the_place_in_a_long_list_and_the_focus_are_kept(page, tenant):
    def said(n):
        return {"session": f"s{n}", "text": f"Turn {n}", "time": 1_700_000_000 + n}

    tenant.say(*map(said, range(70)))
    tenant.visit(scope="s")
    page.get_by_role("link", name="Show more").press("Enter")
    expect(page.locator("[data-item=s19]")).to_be_focused()
    row = page.locator("[data-item=s10]")
    row.scroll_into_view_if_needed()
    top = top_of(row)
    row.locator(".open").click()
    expect(texts(page)).to_be_in_viewport()
    tenant.say(said(70))
    page.go_back()
    expect(row).to_be_focused()
    assert row.bounding_box()["y"] == top
    page.reload()
    expect(row).to_be_focused()
    assert row.bounding_box()["y"] == top

    element = row.element_handle()
    tenant.say(said(71))
    expect(page.locator(".session")).to_have_count(72)
    assert element.evaluate("row => row.isConnected")

    follow(page, "Memories")
    card = page.locator(".memory", has_text="Turn 30")
    card.get_by_role("button", name="Forget").press("Enter")
    confirm(page, "Forget")
    following = page.locator(".memory", has_text="Turn 29")
    expect(following).to_be_focused()
    expect(following).to_be_in_viewport()


def test_nothing_is_done_twice_or_by_accident(page, tenant):
    tenant.say({"text": "First."})
    tenant.visit(scope="s")
    dialog, text = page.get_by_role("dialog"), page.get_by_label("Text", exact=True)
    click(page, "Add memory")
    text.fill("Second.")
    lose_reply(page, "events*")
    click(dialog, "Save")
    expect(dialog.get_by_role("alert")).to_contain_text("does not answer")
    confirm(page, "Save")
    assert tenant.client.stats("s").hot == 2
    first = page.locator(".memory", has_text="First.")

    # Two late replies: one would open a dialog, and the other close one.
    open_editor, save = hold(page, "fetch"), hold(page, "events*")
    click(first, "Edit")
    click(page, "Add memory")
    text.fill("Third.")
    click(dialog, "Save")
    confirm(page, "Cancel")
    click(page, "Add memory")
    text.fill("Still being typed")
    open_editor()
    save()
    expect(texts(page)).to_have_text(["Third.", "Second.", "First."])
    expect(text).to_have_value("Still being typed")
    confirm(page, "Cancel")

    page.route("**/v1/forget", lambda route: route.abort())
    click(first, "Forget")
    expect(dialog.get_by_role("alert")).to_contain_text("does not answer")
    expect(dialog.get_by_role("button", name="Forget")).to_be_disabled()
    page.unroute("**/v1/forget")
    confirm(page, "Forget")
    expect(texts(page)).to_have_text(["Third.", "Second."])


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
    expect(note).to_contain_text("because it says who the user is")
    for _ in range(2):
        follow(page.locator("#index"), "profile/about.md")
        expect(page.locator("summary:focus")).to_contain_text("about.md")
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
    path = page.get_by_label("Path").input_value()
    page.get_by_label("Path").fill("nowhere")
    click(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("The path must look like")
    page.get_by_label("Path").fill(path)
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
        {"session": "wed", "text": "RX-7731 was refunded as CN-20417."},
        {"session": "thu", "text": "CN-20417 went out in transfer BK-99032."},
        {"session": "fri", "text": "BK-99032 has cleared."},
    )
    rule = tenant.client.add_note("s", "Never ship " + "any glass or " * 20, kind="constraint")
    tenant.visit(scope="s", tab="context")
    expect(page.locator(".lines a")).to_have_text(["note", "session", "session"])
    ask(page, "Budget in tokens", "0")
    expect(page.get_by_role("alert")).to_have_text("The budget must be at least 1.")
    page.get_by_label("Budget in tokens").fill("150")
    ask(page, "Message", "What about order 5120?")
    expect(page.locator(".spent")).to_contain_text("of 150 tokens")
    wanted = tenant.client.context("s", "What about order 5120?", max_tokens=150).text
    assert "".join(page.locator(".lines pre").all_text_contents()) == wanted
    expect(page.locator(".omitted a")).to_have_attribute("href", re.compile(rule.id))
    assert_accessible(page)
    follow(page.locator(".lines > div", has_text="5120").first, "turn")
    expect(page.locator("[aria-current=location]")).to_contain_text("5120")

    follow(page, "Timeline")
    ask(page, "Name or identifier", "5120")
    expect(texts(page)).to_contain_text(["5120", "refunded", "transfer"])
    expect(page.locator(".memory").last).to_contain_text("Linked through")
    follow(page, "Follow one more link")
    expect(texts(page).last).to_have_text("BK-99032 has cleared.")
    expect(page.get_by_label("Links to follow")).to_have_value("3")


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
    tenant.client.add_note(MARKUP, note := f"[a.md](<a.md>) {MARKUP}")
    page.set_viewport_size({"width": 390, "height": 740})
    page.emulate_media(color_scheme="dark")
    tenant.visit()
    shown_as_text(".session .title")
    page.locator(".session .open").click()
    expect(page.get_by_role("heading", level=2)).to_have_text(MARKUP)
    shown_as_text(".memory .text")
    assert_accessible(page)
    for tab, label, selector in (
        ("Search", "Query", ".text"),
        ("Context", "Message", "pre:has-text('bold')"),
    ):
        follow(page, tab)
        ask(page, label, "bold")
        shown_as_text(selector)
    follow(page, "Notes")
    expect(page.locator("article.note .text")).to_have_text(note)
    expect(page.locator("#index li").first).to_have_text(note)
    expect(page.locator("#index a")).to_have_count(1)
    click(page, "Scopes (1)")
    shown_as_text(".scope-list a")
    assert page.title() == "memstream"


def test_the_page_cannot_write_markup(browser, site):
    page = browser.new_page()
    page.goto(site.url)
    with pytest.raises(Error, match="TrustedHTML"):
        page.evaluate("() => { document.body.innerHTML = '<i>x</i>' }")
    page.context.close()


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

    follow(page, "Precedents")
    ask(page, "Task", "Why does the gate squeak?")
    expect(page.locator(".precedent")).to_contain_text(re.compile(f"succeeded.*{answer}"))

    follow(page, "Open items")
    expect(texts(page)).to_have_text([task])
    click(page, "Mark as done")
    expect(page.get_by_text("Nothing is open.")).to_be_visible()
