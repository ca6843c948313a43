"""The status page, in headless Chromium."""

from xml.sax.saxutils import escape

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from support import ROOT, Message, RmClient, answers, call, endpoint, eventually, post, submit
from support.browser import open_browser
from support.later import example

MARKUP = """<img src=x onerror="document.title='owned'"><script>document.title='owned'</script>"""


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

    def click(self, label):
        path = f"//*[self::button or self::a][normalize-space() = '{label}']"
        eventually(lambda: self.driver.find_elements(By.XPATH, path))[0].click()

    def type(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()


@pytest.fixture(scope="module")
def driver():
    with open_browser() as driver:
        yield driver


@pytest.fixture
def page(driver, proxy):
    yield Page(driver)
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


def test_a_dead_letter_is_found_by_its_id_and_retried_by_keyboard_alone(page, proxy, service):
    letter = dead_letter(proxy, service)
    page.open(proxy)
    page.shows("1 dead letter on orders")
    page.type("/", letter, Keys.ENTER)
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
    page.click("Close")
    page.driver.switch_to.alert.accept()
    page.shows("2 messages waiting")
    page.click("Resume")
    eventually(lambda: service.texts, equals=["1", "3", "4"])


def test_it_asks_for_the_token_and_a_read_only_one_gets_no_buttons(page, proxy, service):
    dead_letter(proxy, service)
    page.open(proxy, token="wrong")
    page.shows("Sign in")
    assert "orders" not in page.read() and "token" not in page.driver.current_url
    page.all("[name=token]")[0].send_keys(proxy.command("token", "--read-only").stdout)
    page.shows("1 dead letter")
    page.driver.refresh()
    page.shows("1 dead letter")
    assert not page.all("main button")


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
