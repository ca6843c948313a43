"""What the tests of the message box share: orders to publish, and tables to route them."""

from support import answers, call, endpoint, eventually
from support.envelopes import Body, element
from support.message import ORDERS

WORDS = f"""
[namespaces]
o = "{ORDERS}"
[property.order_id]
"o:Submit" = "o:id"
"o:Quote" = "o:id"
"o:Price" = "o:id"
"o:Amend" = "o:order"
"o:Close" = "o:order"
[property.city]
"o:Submit" = "o:shipTo/o:city"
"""
CONVERSATION = """{ type = "o:Submit", conversation = "start" },
    { type = "o:Amend", conversation = "follow" }, { type = "o:Close", conversation = "end" }"""


def body(name, content, text):
    return Body(f'<o:{name} xmlns:o="{ORDERS}">{content}{element("o:text", text)}</o:{name}>',
                f"{ORDERS}/{name}")


def order(number, city="Oslo", name="Submit", text=None):
    return body(name, f"{element('o:id', number)}<o:shipTo>{element('o:city', city)}</o:shipTo>",
                text or number)


def amend(number, text, name="Amend"):
    return body(name, element("o:order", number), text)


def publisher(name="orders", **settings):
    return endpoint(None, name, **{"exchange": "one-way"} | settings)


def subscriber(name, url, subscriptions='"o:Submit"', policy=None, **settings):
    table = endpoint(url, name, policy, path=None, **settings)
    return table.replace("\n", f"\nsubscribe = [{subscriptions}]\n", 1)


def where(condition):
    return f'{{ type = "o:Submit", filter = "{condition}" }}'


def publish(proxy, message, path="/orders", headers=None):
    response = call(proxy.url(path), message, headers=headers)
    assert response.status == 202, response
    return response.headers["Location"]


def sinks(rig, count):
    return [rig.service(answers.accept) for _ in range(count)]


def kept(proxy, state, count=1):
    eventually(lambda: len(proxy.messages(state)), equals=count)
    return proxy.messages(state)


def retry(proxy, message):
    proxy.api(f"messages/{message['id']}/retry", "POST")
