"""Times each call that the status page makes, with a million messages queued and during bulk
actions on them. Fails if one takes longer than 200 ms.

One message is sent to a paused endpoint, and its rows are then copied with SQL.
"""

import argparse
import sqlite3
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from support import Proxy, Rig, call, endpoint, submit
from support.proxy import BINARY

BOUND_MS = 200
FIRST_ID = 100_000
DEAD_LETTERS = 20_000
Timings = dict[str, list[float]]


def copy_row(database: sqlite3.Connection, table: str, ids: range, **changes: str) -> None:
    """Copies the table's first row for each id, which `changes` may refer to as n."""
    columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
    values = ", ".join(({"id": "n"} | changes).get(column, column) for column in columns)
    database.execute(
        "WITH RECURSIVE ids(n) AS (SELECT ? UNION ALL SELECT n + 1 FROM ids WHERE n < ?) "
        f"INSERT INTO {table} SELECT {values} FROM ids, {table} "
        f"WHERE id = (SELECT min(id) FROM {table})", (ids[0], ids[-1]))


def fill(proxy: Proxy, count: int) -> None:
    proxy.api("endpoints/orders/pause", "POST")
    call(proxy.url(), submit("an order"))
    proxy.stop()
    queued = range(FIRST_ID, FIRST_ID + count - 1)
    dead = range(queued.stop, queued.stop + DEAD_LETTERS)
    with closing(sqlite3.connect(proxy.folder / "data/rmproxy.db")) as database:
        database.executescript("PRAGMA journal_mode = OFF")
        copy_row(database, "messages", range(queued.start, dead.stop))
        copy_row(database, "deliveries", queued, message="n", position="n", checksum="0")
        copy_row(database, "deliveries", dead, message="n", state="12", queue="0", position="0",
                 checksum="0", cause="'cause ' || (n % 7)")
        database.execute("UPDATE facts SET value = ?, checksum = 0 WHERE id = 'reserved_ids'",
                         [dead.stop])
        database.commit()


def time_calls(proxy: Proxy, count: int, timings: Timings) -> None:
    middle = FIRST_ID + count // 2
    for path in ("/", "/metrics", "/api/status", "/api/causes", "/api/trends?minutes=60",
                 "/api/sequences", "/api/endpoints/orders", "/api/messages?order=newest",
                 f"/api/messages?state=queued&after={middle}&limit=1000",
                 "/api/messages?state=dead", "/api/messages?state=replied",
                 "/api/messages?search=absent", f"/api/messages?search={middle}",
                 f"/api/messages/{middle}"):
        timed(proxy, "GET", path, timings)
    timed(proxy, "POST", "/api/endpoints/orders/pause", timings)


def timed(proxy: Proxy, method: str, path: str, timings: Timings) -> Any:
    start = time.perf_counter()
    response = proxy.admin(path, method)
    timings.setdefault(f"{method} {path}", []).append(1000 * (time.perf_counter() - start))
    assert response.status < 300, response
    return response


def run_job(proxy: Proxy, path: str, count: int, timings: Timings) -> Any:
    start = time.monotonic()
    job = timed(proxy, "POST", path, timings).json
    progress = set()
    while job["state"] == "running":
        time_calls(proxy, count, timings)
        time.sleep(1)
        job = proxy.api(f"jobs/{job['id']}")
        progress.add(job["progress"])
    assert job["state"] == "done", job
    print(f"{job['title']}: {time.monotonic() - start:.0f} s, {len(progress)} steps of progress "
          f"seen; {job['outcome']}")
    return job


def main() -> int:
    parser = argparse.ArgumentParser("scripts/bench-backlog", description=__doc__)
    parser.add_argument("--messages", type=int, default=1_000_000)
    count = parser.parse_args().messages
    idle: Timings = {}
    busy: Timings = {}
    with TemporaryDirectory(dir=BINARY.parent) as folder, closing(Rig(Path(folder))) as rig:
        proxy = rig.proxy(endpoint(rig.service().url, exchange="one-way"))
        fill(proxy, count)
        start = time.monotonic()
        proxy.start()
        print(f"started in {time.monotonic() - start:.1f} s")
        assert proxy.api("status")["endpoints"][0]["counts"]["queued"] == count
        for _ in range(10):
            time_calls(proxy, count, idle)
        run_job(proxy, "/api/backups", count, busy)
        assert run_job(proxy, "/api/messages/discard?state=queued", count, busy)["changed"] == count

    print(f"{'milliseconds: median, worst':64}{'idle':>14}{'during a job':>14}")
    for name in busy:
        cells = [f"{statistics.median(times[name]):.0f}, {max(times[name]):.0f}" if name in times
                 else "" for times in (idle, busy)]
        print(f"{name:64}{cells[0]:>14}{cells[1]:>14}")
    return int(max(max(times) for times in [*idle.values(), *busy.values()]) > BOUND_MS)


if __name__ == "__main__":
    sys.exit(main())
