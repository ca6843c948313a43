"""What the tests of a target's answers share."""

from support import call, endpoint, eventually, submit
from support.users import jwt

FLAG = "Rmproxy-Redelivery"
QUICK = {"base_retransmission_interval": 300}


def forward(rig, service, **settings):
    """A one-way endpoint, with default settings but for these."""
    return rig.proxy(endpoint(service.url, exchange="one-way", **settings))


def send(proxy, *texts, caller=None, path="/orders"):
    """Each caller has a lane of its own."""
    headers = {} if caller is None else jwt(caller)
    for text in texts:
        assert call(proxy.url(path), submit(text), headers=headers).status == 202


def queue(proxy, *lanes):
    """Has all these lanes of texts waiting before the first is sent."""
    proxy.api("endpoints/orders/pause", "POST")
    for caller, texts in enumerate(lanes):
        send(proxy, *texts, caller=caller)
    proxy.api("endpoints/orders/resume", "POST")


def numbered(count):
    return [str(number) for number in range(count)]


def flags(service):
    return [request.headers[FLAG] for request in service.requests]


def counts(proxy):
    """How many messages are delivered, dead and in doubt."""
    return tuple(len(proxy.api(f"messages?state={state}&limit=1000")["messages"])
                 for state in ("delivered", "dead", "in_doubt"))


def ends_with(proxy, delivered=0, dead=0, in_doubt=0, timeout=30):
    __tracebackhide__ = True
    eventually(lambda: counts(proxy), equals=(delivered, dead, in_doubt), timeout=timeout)


def becomes(proxy, health):
    __tracebackhide__ = True
    eventually(lambda: proxy.status()["health"], equals=health)
