"""The matrix under WS-Security. Run it with scripts/interop --secure.

    policy    the cases, and the policy of each      keys      throwaway keys, for every stack
    peers     Metro, CXF and WCF, with keys          product   the proxy in both roles
    trial     the link, and what a cell must show    matrix    which cells exist, and the report
"""
