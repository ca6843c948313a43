"""Rules that a peer is known to break where it cannot be shown failing against itself.

A limit excuses a cell only if that cell's own recording holds the exchange that breaks the rule,
and nothing went wrong before it.
"""

from dataclasses import dataclass
from typing import Callable


@dataclass(frozen=True)
class Limit:
    servers: tuple
    rule: str
    shown_by: Callable  # Takes the trial and its failure.


def _lost_reply_is_not_replayed(trial, failure):
    answers = [exchange for exchange in trial.wire.exchanges
               if exchange.request.number == 3 and exchange.response]
    return (failure.kind == "exchange" and failure.delivered == (1, 2, 3) and len(answers) > 1
            and answers[0].lost == "response" and answers[0].response.number
            and not any(exchange.response.operation for exchange in answers[1:]))


def _resent_reply_has_no_attachment(trial, failure):
    return failure.kind == "exchange" and any(
        message.number == len(failure.delivered) and message.operation == "EchoBinaryResponse"
        and message.find("s:Body//o:data/*") and len(message.parts) == 1
        for message in trial.messages)


def _repeat_is_not_acknowledged(trial, failure):
    answers = [exchange.response for exchange in trial.wire.exchanges
               if exchange.request.number == 3 and exchange.response and not exchange.lost]
    return (trial.client.name == "wcf" and failure.kind == "exchange"
            and failure.delivered == (1, 2, 3) and answers
            and not any(answer.body for answer in answers))


LIMITS = [
    Limit(("cxf", "gsoap", "gsoap-stock"),
          "answers a repeated request without its reply, so a reply that is lost on the HTTP "
          "response is never sent again, although a source must resend until it is acknowledged",
          _lost_reply_is_not_replayed),
    Limit(("cxf",),
          "resends an MTOM reply as a bare envelope, although XOP requires the part that an "
          "xop:Include refers to",
          _resent_reply_has_no_attachment),
]

SECURED_LIMITS = [
    Limit(("metro",),
          "acknowledges a repeated one-way message only if asked to, and WCF waits without asking",
          _repeat_is_not_acknowledged),
]
