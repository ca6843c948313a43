"""A model of a WCF service with a reliable session. No real one can be hosted on Linux.

    service = rig.wcf("one-way", Dialect("1.0"))
    gate = service.application.hold("first")    # That call runs until gate.set().
    ...
    assert (service.ledger.texts, service.ledger.lost) == (["first", "second"], [])

Its rules were read in Microsoft's reference source, and test_wcf_model.py has the real WCF client
talk to it. That client has no duplex HTTP binding, so only CXF checks the duplex contract. The
model is of an ordered session with ConcurrencyMode.Single, and text encoding.

    host         the listener: quotas, address filter, CreateSequence
    inbox        one sequence's numbers, and the buffer between acknowledgement and dispatch
    session      what every session does: its dispatcher, its ending and its faults
    one_way, request_reply, duplex    how each kind of contract answers
    application  the operations, and the ledger of what ran
    messages     envelopes as WCF writes them      wsdl   the contract as WCF publishes it
    windows, protection    the same service under message security; no real peer has checked it
"""

from .application import ask, logout, notify, reject
from .host import WcfService

__all__ = ["WcfService", "ask", "logout", "notify", "reject"]
