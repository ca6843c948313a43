"""The interoperability matrix: real WS-RM stacks against the proxy. Run it with scripts/interop.

    contract   the cases, and the WSDL for each      parties   each stack as client and as server
    wire       the link that loses and records       product   the proxy in both roles
    trial      one client, one server, one case      limits    what a peer is known not to do
    matrix     which cells exist, and the verdicts   report    the Markdown
    callers    PHP and zeep behind the proxy     secure    the matrix under WS-Security
"""
