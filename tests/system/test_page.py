"""The status page, in headless Chromium."""

from urllib.parse import quote
from xml.sax.saxutils import escape

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from message_box import WORDS, order, publish, publisher, subscriber, where
from support import (ROOT, Body, Message, RmClient, answers, call, endpoint, eventually, post,
                     stays, submit)
from support.browser import open_browser
from support.cluster import one_way
from support.later import example
from support.reloading import reload
from support.tls import Authority

MARKUP = """<img src=x onerror="document.title='owned'"><script>document.title='owned'</script>"""
CLICK = """
    const target = document.evaluate(arguments[0], document).iterateNext();
    if (!target) return `there is no ${arguments[0]}`;
    target.scrollIntoView({ block: "nearest" });
    const { x, y, width, height } = target.getClientRects()[0] ?? new DOMRect();
    if (!target.contains(document.elementFromPoint(x + width / 2, y + height / 2))) {
        return `${arguments[0]} is hidden or covered`;
    }
    target.focus();
    target.click();
    return "clicked";
"""


def control(label, within):
    return f"{within}//*[self::button[not(@disabled)] or self::a][normalize-space()='{label}']"


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, proxy, view="", token=None):
        self.driver.get(proxy.admin_url(f"/?token={token or proxy.token}#/{view}"))

    def read(self, selector="body"):
        return self.driver.execute_script("return document.querySelector(arguments[0])?.innerText",
                                          selector) or ""

    def shows(self, text, selector="body"):
        eventually(lambda: text if text in self.read(selector) else self.read(selector),
                   equals=text)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def find(self, label, within=""):
        return eventually(lambda: self.driver.find_elements(By.XPATH, control(label, within)))[0]

    def click(self, label, within=""):
        """In one step, since a live update may come between WebDriver's aiming and its click."""
        eventually(lambda: self.run(CLICK, control(label, within)), equals="clicked")

    def confirm(self, question, verb):
        self.shows(question, "dialog")
        self.click(verb, "//dialog")

    def point_away(self):
        """Rows hold still under the pointer, and a button that moves there ignores it."""
        self.mouse("mouseMoved", (0, 0))

    def mouse(self, kind, place, count=0):
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {
            "type": kind, "x": place[0], "y": place[1], "clickCount": count,
            "button": "left" if count else "none"})

    def press(self, place, count=1):
        for kind in ("mousePressed", "mouseReleased"):
            self.mouse(kind, place, count)

    def aim_at(self, element):
        place = self.run("const { x, y, width, height } = arguments[0].getBoundingClientRect();"
                         "return [x + width / 2, y + height / 2]", element)
        self.mouse("mouseMoved", place)
        return place

    def stop_the_clock(self):
        """So that what the page allows a hand for aiming does not run out on a slow machine."""
        self.run("const now = performance.now(); performance.now = () => now")

    def update(self):
        """Now, rather than at its next turn."""
        self.run("document.dispatchEvent(new Event('visibilitychange'))")

    def column(self, title):
        return self.run("return [...document.querySelectorAll(`td[data-label='${arguments[0]}']`)]"
                        ".map((cell) => cell.innerText.trim().split(/\\s/)[0])", title)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def type(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()


@pytest.fixture(scope="module")
def driver():
    with open_browser() as driver:
        yield driver


@pytest.fixture
def page(driver, proxy):
    page = Page(driver)
    yield page
    page.point_away()
    driver.get("about:blank")
    assert [entry for entry in driver.get_log("browser") if entry["source"] != "network"] == []


@pytest.fixture
def proxy(rig, service):
    return rig.proxy(endpoint(service.url, accept="either", exchange="one-way"))


def dead_letter(proxy, service, text="a", reason="no such customer", **options):
    before = len(proxy.messages("dead"))
    service.script(answers.fault("Sender", reason))
    call(proxy.url(), submit(text), **options)
    return eventually(lambda: proxy.messages("dead")[before:])[0]["id"]


def test_expired_messages_and_certificates_need_attention(page, proxy, rig, service):
    old = Authority(rig.folder).issue_rsa("old", days=-1)
    proxy.api("endpoints/orders/pause", "POST")
    reload(proxy, endpoint(service.url, exchange="one-way", expire_after="1ms", ca=old.certificate))
    call(proxy.url(), submit("late"))
    page.open(proxy)
    page.shows("1 expired message on orders")
    page.shows("The certificate of CN=old,O=Example expired on")


def test_the_audit_trail_is_searched_and_shows_a_callers_text_as_text(page, proxy, service):
    letter = dead_letter(proxy, service, headers={"Idempotency-Key": MARKUP})
    dead_letter(proxy, service, reason="another's fault")
    proxy.api(f"messages/{letter}/discard", "POST")
    page.open(proxy, "audit")
    page.shows("another's fault", "table")
    page.all("main input")[0].send_keys(MARKUP, Keys.ENTER)
    eventually(lambda: page.column("Event"), equals=["action", "discarded", "dead", "accepted"])
    assert all(text in page.read("table") for text in [MARKUP, "no such customer", "admin"])


def test_a_dead_letter_is_found_by_its_id_and_retried_by_keyboard_alone(page, proxy, service):
    letter = dead_letter(proxy, service)
    page.open(proxy)
    page.shows("1 dead letter on orders")
    page.type("/", letter, Keys.ENTER)
    page.shows("the proxy's own id", "table")
    page.find(letter).send_keys(Keys.ENTER)
    page.shows(f"Message {letter}", "h1")
    page.shows("no such customer", ".story")

    page.type(Keys.TAB)
    assert page.read(":focus") == "Retry"
    page.type(Keys.ENTER)
    page.shows("is queued again", "#outcomes")
    page.shows("delivered", "main .badge")
    assert service.texts == ["a", "a"]


def test_markup_in_a_message_shows_as_text(page, proxy, service):
    letter = dead_letter(proxy, service, MARKUP, MARKUP, headers={"X-Note": MARKUP})
    for view in ("", "messages", f"message?id={letter}"):
        page.open(proxy, view)
        page.shows(MARKUP, "main")
        assert not page.all("main img, main script") and page.driver.title != "owned"
    assert "</s:Envelope>" in page.read("pre")
    page.type("/", MARKUP, Keys.ENTER)
    page.shows(MARKUP, "main")
    assert not page.all("main img, main script")


def test_the_overview_updates_by_itself_and_one_click_retries_a_cause(page, proxy, service):
    page.open(proxy)
    page.shows("All is well")
    for text in "ab":
        dead_letter(proxy, service, text)
    page.shows("2 dead letters on orders")
    page.click("Retry all")
    page.confirm("Retry 2 messages?", "Retry")
    page.shows("2 changed")
    page.shows("All is well")
    assert service.texts == ["a", "b", "a", "b"]
    eventually(lambda: page.driver.execute_script(
        "return document.querySelector('.chart .line')?.getBBox().height"))


def test_a_damaged_store_needs_attention_until_its_report_is_removed(page, proxy):
    call(proxy.url(), submit("a"))
    eventually(lambda: proxy.messages("delivered"))
    proxy.kill()
    (proxy.folder / "data/rmproxy.db-witness").unlink()
    page.open(proxy.start())
    page.shows("1 thing needs attention")
    page.shows("remove its damage.txt", ".problem")
    page.shows("rmproxy.db-witness is missing", ".problem")
    (proxy.folder / "data/damage.txt").unlink()
    page.shows("All is well")


def test_a_discard_is_undone(page, proxy, service):
    page.open(proxy, f"message?id={dead_letter(proxy, service)}")
    page.click("Discard")
    page.shows("discarded", "main .badge")
    page.click("Undo")
    page.shows("delivered", "main .badge")


def test_an_endpoint_shows_its_policy_and_its_gaps_and_can_be_paused(page, proxy, service):
    client = RmClient(proxy.url()).open()
    for number in (1, 3, 4):
        client.send(submit(str(number)), number)
    page.open(proxy, "endpoint?name=orders")
    page.shows("acknowledged 1, 3–4 · missing 2")
    page.shows("policy.window")
    assert len(page.all(".ranges rect")) == 3
    page.click("Pause")
    page.shows("2 messages waiting")
    page.click("Close")
    page.confirm("Close inbound sequence", "Close")
    page.click("Resume")
    eventually(lambda: service.texts, equals=["1", "3", "4"])


def test_it_asks_for_the_token_and_a_read_only_one_gets_no_buttons(page, proxy, service):
    dead_letter(proxy, service)
    page.open(proxy, token="wrong")
    page.shows("does not know that token", ".sign-in")
    assert "orders" not in page.read() and "token" not in page.driver.current_url
    page.all("[name=token]")[0].send_keys(proxy.command("token", "--read-only").stdout)
    page.shows("1 dead letter")
    page.driver.refresh()
    page.shows("1 dead letter")
    assert not page.all("main button")
    page.shows("Read-only", "#standing")
    page.click("Use another token")
    page.shows("Sign in", "h1")
    assert "does not know" not in page.read()


def test_it_fits_a_phone_and_says_when_the_proxy_has_gone(page, proxy, service):
    letter = dead_letter(proxy, service, reason="x" * 300)
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": False})
    for view in ("", "messages", f"message?id={letter}", "endpoint?name=orders"):
        page.open(proxy, view)
        page.shows("orders", "main")
        assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 375
    page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    proxy.stop()
    page.shows("offline", "#pulse")
    page.shows("The proxy does not answer. This is how things stood at", "#standing")
    page.shows("orders", "h1")
    page.click("Sequences")
    page.shows("This will be shown when the proxy answers", "main")
    assert "orders" not in page.read("main") and "stood at" not in page.read("#standing")


def test_the_routing_view_shows_subscriptions_and_conversations(page, rig, service, partner):
    proxy = rig.proxy(example("message-box", {9000: partner.origin, 9001: service.origin,
                                              9002: service.origin}))
    order = (ROOT / "conf/order.xml").read_text().replace("1042", escape(MARKUP))
    post(proxy.url(), Message(order, {"Content-Type": "text/xml"}))
    page.open(proxy)
    page.click("Routing")
    page.shows("Open conversations: 1", "main")
    page.shows("$city = 'Oslo'\tstart\t1", "main")
    page.shows('order_id="<img src=x', "main")
    assert not page.all("main img, main script")


def ids(proxy, state):
    return [message["id"] for message in proxy.messages(state)]


def test_the_second_click_of_a_double_click_does_nothing(page, proxy, service):
    letter = dead_letter(proxy, service)
    page.open(proxy, f"message?id={letter}")
    page.press(page.aim_at(page.find("Discard")))
    page.press(page.aim_at(page.find("Restore")), count=2)
    stays(lambda: ids(proxy, "discarded"), equals=[letter])


def test_rows_hold_still_under_the_pointer(page, proxy, service):
    first, second = (dead_letter(proxy, service, text) for text in "ab")
    page.open(proxy, "messages?state=dead")
    page.stop_the_clock()
    place = page.aim_at(page.find("Discard"))
    page.press(place)
    page.shows(first, "tr.gone")
    page.press(place)
    stays(lambda: ids(proxy, "dead"), equals=[second])
    page.point_away()
    page.update()
    eventually(lambda: page.column("Message"), equals=[second])


def test_terminate_hits_the_sequence_that_it_was_aimed_at_and_names_it(page, proxy):
    clients = [RmClient(proxy.url()).open() for _ in range(3)]
    first, second, _ = (each["id"] for each in proxy.api("sequences")["sequences"])
    page.open(proxy, "sequences")
    page.stop_the_clock()
    place = page.aim_at(page.find("Terminate", f"//tr[@data-key='{second}']"))
    proxy.api(f"sequences/{first}/terminate", "POST")
    page.update()
    eventually(lambda: not page.all(f"tr[data-key='{first}'] button:enabled"))
    page.press(place)
    page.confirm(f"Terminate inbound sequence {second} of orders?", "Terminate")
    page.shows(f"Sequence {second} is terminated", "#outcomes")
    assert clients[2].send(submit("a")).status < 300


def test_a_button_that_has_just_come_under_the_pointer_does_not_act(page, proxy):
    proxy.api("endpoints/orders/pause", "POST")
    page.open(proxy, "endpoint?name=orders")
    page.stop_the_clock()
    place = page.aim_at(page.find("Resume"))
    proxy.api("endpoints/orders/resume", "POST")
    page.update()
    page.find("Pause")
    page.press(place)
    page.shows("nothing was done", "#outcomes")
    assert not proxy.status()["paused"]


def test_an_action_that_is_slow_to_be_answered_holds_up_no_other(page, proxy):
    page.open(proxy, "endpoint?name=orders")
    page.run("""const real = fetch;
        window.fetch = (url, how) =>
          url.endsWith("/trace") ? new Promise(() => {}) : real(url, how)""")
    page.click("Trace to the log")
    page.click("Pause")
    eventually(lambda: proxy.status()["paused"])


def test_each_hit_of_a_search_says_what_matched(page, proxy, service):
    client = RmClient(proxy.url()).open()
    client.send(Body("<order><ref>PO-5003</ref></order>", "a:b"))
    [message] = eventually(lambda: ids(proxy, "delivered"))
    page.open(proxy)
    page.shows("All is well")
    for term, words in [(message, "Only the proxy's own id for it"),
                        ("5003", "Part of <ref> in its Body: PO-5003"),
                        ("/orde", "Endpoints with that in their name"),
                        (client.sequence[-12:], client.sequence)]:
        page.type("/", term, Keys.ENTER)
        page.shows(f"Search: {term}", ".filters")
        page.shows(words, "main")
        assert page.read("h1") == "Search"


def test_the_hits_of_a_search_that_took_several_parts_stay_live(page, proxy, service):
    letter = dead_letter(proxy, service, "wanted")
    page.open(proxy)
    page.shows("1 dead letter")
    # As a large store does, the first part finds nothing and says where to go on.
    page.run("""const real = fetch;
        window.fetch = (url, how) => /messages.*search=/.test(url) && !url.includes("after=")
          ? Response.json({ messages: [], next: arguments[0] }) : real(url, how)""",
             str(int(letter) + 1))
    page.type("/", "wanted", Keys.ENTER)
    page.shows("it was searched once", "main")
    proxy.api(f"messages/{letter}/retry", "POST")
    eventually(lambda: page.column("State"), equals=["delivered"])
    page.shows("<text> in its Body: wanted", "table")


def test_all_is_not_well_while_a_partner_acknowledges_nothing(page, rig, partner):
    partner.silent = True
    proxy = rig.proxy(endpoint(partner.url, send="reliable", exchange="one-way",
                               delivery_timeout="2s", policy={"acknowledgement_interval": "100ms"}))
    call(proxy.url(), submit("a"))
    eventually(lambda: proxy.status()["health"], equals="slow")
    page.open(proxy)
    page.shows("for its target to acknowledge a message", ".problem")
    page.shows("1 thing needs attention", "h1")


def test_all_is_not_well_while_messages_wait_for_a_target_that_hangs(page, proxy, service):
    service.answer = stall = answers.Stall()
    for number in range(40):
        call(proxy.url(), submit(str(number)))
    page.open(proxy)
    page.shows("40 messages", "main")
    assert page.read("h1") != "All is well"
    assert (page.column("Queued"), page.column("Sending")) == (["39"], ["1"])
    stall.release()


def test_dead_letters_are_one_row_with_their_causes_and_each_can_be_retried(page, proxy, service):
    service.answer = lambda request: answers.fault("Sender", request.text)(request)
    reasons = [f"order PO-{number} is unknown" for number in range(150)] + list("ABCDEF")
    for reason in reasons:
        call(proxy.url(), submit(reason))
    eventually(lambda: proxy.status()["counts"]["dead"], equals=156)
    service.answer = answers.accept
    page.open(proxy)
    page.shows("156 dead letters on orders")
    page.shows("order * is unknown", ".cause")
    page.shows("2 more", ".problem")
    assert len(page.all(".problem")) == 1
    page.click("Retry these")
    page.confirm("Retry 150 messages?", "Retry")
    eventually(lambda: service.texts[156:], equals=reasons[:150])


def test_routed_messages_add_up_and_unmatched_ones_are_retried_together(page, rig, service):
    def routes(*names, least):
        return WORDS + publisher() + "".join(
            subscriber(name, service.url, where(f"$order_id >= {least}")) for name in names)
    proxy = rig.proxy(routes("north", "south", least=4))
    for number in range(1, 11):
        publish(proxy, order(str(number)))
    eventually(lambda: len(ids(proxy, "delivered")), equals=14)
    page.open(proxy)
    page.shows("10 accepted, 14 routed to subscribers and 14 delivered")
    page.shows("3 unmatched messages on orders")
    assert page.column("Unmatched") == ["–", "3", "–"] and not page.all(".cause")
    reload(proxy, routes("north", least=0))
    page.click("Retry all")
    page.confirm("Retry 3 messages?", "Retry")
    eventually(lambda: len(ids(proxy, "delivered")), equals=17)


def test_a_bulk_discard_takes_those_that_it_counted_and_is_undone_alone(page, proxy, service):
    on_purpose, *counted = (dead_letter(proxy, service, text) for text in "abc")
    proxy.api(f"messages/{on_purpose}/discard", "POST")
    page.open(proxy)
    page.click("2 dead letters")
    page.shows("Messages", "h1")
    page.click("Discard all")
    page.shows("Discard 2 messages?", "dialog")
    late = dead_letter(proxy, service, "late")
    page.click("Discard", "//dialog")
    eventually(lambda: ids(proxy, "discarded"), equals=[on_purpose, *counted])

    page.click("Undo", "//*[@id='outcomes']")
    page.confirm("Restore 2 messages?", "Restore")
    eventually(lambda: ids(proxy, "delivered"), equals=counted)
    assert (ids(proxy, "discarded"), ids(proxy, "dead")) == ([on_purpose], [late])


def test_a_bulk_discard_is_counted_and_undone_across_a_cluster(page, cluster, service):
    node, _ = cluster.start(one_way(service, "orders", "spare"), count=2)
    service.script(*[answers.fault("Sender")] * 2)
    for path in ("/orders", "/spare"):
        call(node.url(path), submit("a"))
    eventually(lambda: len(ids(node, "dead")), equals=2)
    page.open(node, "messages?state=dead")
    page.click("Discard all")
    page.confirm("Discard 2 messages?", "Discard")
    eventually(lambda: len(ids(node, "discarded")), equals=2)
    page.click("Undo", "//*[@id='outcomes']")
    page.confirm("Restore 2 messages?", "Restore")
    eventually(lambda: len(ids(node, "delivered")), equals=2)


def test_a_filter_is_shown_and_does_not_follow_to_the_discarded(page, proxy, service):
    gone = dead_letter(proxy, service)
    proxy.api(f"messages/{gone}/discard", "POST")
    dead_letter(proxy, service)
    page.open(proxy, "messages?state=dead&cause=" + quote(proxy.messages("dead")[0]["cause"]))
    page.shows("no such customer", ".filters")
    page.click("Discarded")
    eventually(lambda: page.column("Message"), equals=[gone])
    assert "Restore all" not in page.read("main")


def test_discarding_what_is_being_sent_says_that_it_may_arrive(page, proxy, service):
    service.answer = stall = answers.Stall()
    call(proxy.url(), submit("a"))
    page.open(proxy, "messages?state=sending")
    page.click("Discard")
    page.confirm("it may arrive", "Discard")
    page.shows("already sent and may arrive", "#outcomes")
    stall.release()


def test_many_endpoints_and_sequences_are_filtered_and_sorted_and_back_keeps_the_place(
        page, rig, service):
    proxy = rig.proxy("".join(endpoint(service.url, f"e{number}", accept="either",
                                       exchange="one-way") for number in range(200)))
    clients = [RmClient(proxy.url(f"/e{number % 200}")).open() for number in range(500)]
    clients[377].send(submit("early"), 2)
    page.open(proxy, "sequences")
    page.click("Waiting")
    eventually(lambda: page.column("Endpoint")[:1], equals=["e177"])
    page.all(".filter")[0].send_keys("e199")
    eventually(lambda: page.column("Endpoint"), equals=["e199"] * 2)

    page.click("Overview")
    page.click("Held")
    eventually(lambda: page.column("Endpoint")[:2], equals=["e177", "e0"])
    page.click("Show all 200")
    eventually(lambda: len(page.column("Endpoint")), equals=200)
    far = page.find("e150")
    place = page.run("arguments[0].scrollIntoView(); return scrollY", far)
    far.send_keys(Keys.ENTER)
    page.shows("e150", "h1")
    assert page.run("return scrollY") == 0 < place
    page.driver.back()
    eventually(lambda: page.run("return scrollY"), equals=place)
    page.all(".filter")[0].send_keys("E19")
    eventually(lambda: len(page.column("Endpoint")), equals=11)


def test_undo_is_one_tab_away_and_escape_leads_back_to_the_list(page, proxy, service):
    first, second, third = (dead_letter(proxy, service, text) for text in "abc")
    page.open(proxy, "messages?state=dead")
    page.find("Discard").send_keys(Keys.ENTER)
    page.shows("is discarded", "#outcomes")
    page.type(Keys.TAB)
    assert page.read(":focus") == "Undo"
    page.type(Keys.ENTER)
    eventually(lambda: ids(proxy, "delivered"), equals=[first])

    page.shows("is queued again", "#outcomes")
    page.find("Discard", f"//tr[@data-key='{second}']").send_keys(Keys.ENTER)
    page.shows(f"{second} is discarded", "#outcomes")
    page.type(Keys.ESCAPE)
    assert page.read(":focus") == third


def test_a_dead_letter_shows_its_faults_detail_and_is_mended_and_resent(page, proxy, service):
    service.script(answers.fault("Sender", "bad order", detail=f"<why>{escape(MARKUP)}</why>"))
    call(proxy.url(), submit("wrnog"))
    [letter] = eventually(lambda: ids(proxy, "dead"))
    page.open(proxy, f"message?id={letter}")
    page.shows("<why>&lt;img", ".story .detail")
    page.click("Resend…")
    [editor] = eventually(lambda: page.all("textarea"))
    editor.send_keys("<<")
    page.click("Resend", "//dialog")
    page.shows("must be a whole SOAP envelope", "dialog")
    page.run("arguments[0].value = arguments[0].value.replace('<<', '').replace('wrnog', 'blåbær')",
             editor)
    page.click("Resend", "//dialog")
    eventually(lambda: service.texts, equals=["wrnog", "blåbær"])
    page.click(f"message {letter}")
    page.shows("discarded", "main .badge")


def test_a_message_is_downloaded_and_a_pause_is_given_an_end(page, proxy, service, tmp_path):
    letter = dead_letter(proxy, service, "kept")
    page.driver.execute_cdp_cmd("Browser.setDownloadBehavior",
                                {"behavior": "allow", "downloadPath": str(tmp_path)})
    page.open(proxy, f"message?id={letter}")
    page.click("Download")
    file = tmp_path / f"message-{letter}.xml"
    eventually(lambda: file.exists() and ">kept<" in file.read_text())
    page.click("orders")
    page.click("Pause for…")
    page.confirm("Pause for how long?", "Pause")
    page.shows("orders is paused until", "[aria-label=Problems]")
