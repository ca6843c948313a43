"""A service as a process of its own: backend.py PORT LEDGER SECONDS.

It runs the orders of traffic.Sequence, each in SECONDS. To run one is to add a line to the ledger,
which outlives a kill. On SIGTERM it stops listening, and finishes what it has taken.
"""

import os
import re
import signal
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server(ThreadingHTTPServer):
    daemon_threads = False
    request_queue_size = 1024
    ledger: int
    seconds: float


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        self._answer(405)

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        body = self.rfile.read(length)
        mark = re.search(rb"mark:(\d+):(\d+):", body)
        if len(body) < length or not mark:
            return
        time.sleep(self.server.seconds / 2)
        os.write(self.server.ledger,
                 b"%b %b %d\n" % (mark[1], mark[2], "Rmproxy-Redelivery" in self.headers))
        time.sleep(self.server.seconds / 2)
        self._answer(202)

    def _answer(self, status: int) -> None:
        with suppress(OSError):  # The gateway may have given up.
            self.send_response_only(status)
            self.send_header("Content-Length", "0")
            self.end_headers()


def main() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    with Server(("127.0.0.1", int(sys.argv[1])), Handler) as server:
        server.ledger = os.open(sys.argv[2], os.O_WRONLY | os.O_APPEND)
        server.seconds = float(sys.argv[3])
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        signal.sigwait([signal.SIGTERM])
        server.shutdown()


if __name__ == "__main__":
    main()
