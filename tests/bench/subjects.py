"""The work that is measured, and the programs that do it."""

import os
import sys
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable

from interop.cxf_gateway import start_gateway
from support import Rig, endpoint, free_port
from support.cluster import Cluster, Postgres
from support.programs import GsoapServer, Program
from support.proxy import BINARY

ALONE = ("rmproxy",)


@dataclass(frozen=True)
class Row:
    title: str
    accept: str = "reliable"
    send: str = "plain"
    echo: bool = False
    keys: bool = False
    size: int = 1024
    callers: int = 64
    pause_ms: int = 0
    sequences: int | None = None  # Unset: one for each caller.
    endpoints: int = 1
    slow_disk: bool = False
    round_trip_ms: int = 0  # To a second proxy, which delivers to the service.
    threads: int | None = None
    subjects: tuple[str, ...] = ("rmproxy", "gsoap", "nginx")


ROWS = {
    "one-way": Row("reliable -> plain, one-way, 64 sequences, 1 KiB"),
    "large": Row("reliable -> plain, one-way, 64 sequences, 100 KiB", size=100 * 1024),
    "request-reply": Row("reliable -> plain, request-reply, 64 sequences, 1 KiB", echo=True),
    "outbound": Row("plain -> reliable, one-way, 64 callers, 1 KiB", "plain", "reliable"),
    "keys": Row("the same, each with a key", "plain", "reliable", keys=True, subjects=ALONE),
    "latency": Row("reliable -> plain, one-way, one caller, 1 KiB, idle", callers=1, pause_ms=2),
    "distance": Row("one ordered sequence between two proxies, 20 ms round trip", "plain",
                    "reliable", callers=1, round_trip_ms=20, subjects=ALONE),
    "slow-disk": Row("a sync of 5 ms, 256 sequences", callers=256, slow_disk=True, subjects=ALONE),
    "sequences": Row("10,000 sequences, in turn", sequences=10_000, subjects=ALONE),
    "endpoints": Row("1,000 endpoints, in turn", sequences=1000, endpoints=1000, subjects=ALONE),
    "threads": Row("the first row with threads = 2", threads=2, subjects=ALONE),
    "audit": Row("the first row with and without the audit trail",
                 subjects=("rmproxy", "unaudited")),
    "postgresql": Row("the first row on SQLite and on PostgreSQL, and through a second node",
                      subjects=("rmproxy", "postgresql", "relayed")),
    "postgresql-large": Row("100 KiB on SQLite and on PostgreSQL", size=100 * 1024,
                            subjects=("rmproxy", "postgresql")),
    "postgresql-latency": Row("one idle caller on SQLite and on PostgreSQL", callers=1, pause_ms=2,
                              subjects=("rmproxy", "postgresql", "relayed")),
    "cxf": Row("the first row beside Apache CXF on its JDBC store", subjects=("rmproxy", "cxf")),
}
DEFAULT_ROWS = [name for name in ROWS if name != "cxf"]  # That one needs Java and Maven.


@dataclass(frozen=True)
class Subject:
    pid: int
    port: int
    warm_up: float = 2  # Seconds; for the proxy's history and its redo log to reach their bounds.
    sync_log: Path | None = None
    more_figures: Callable[[], dict[str, float]] = dict  # Asked for when the traffic has ended.


def distant_proxy(rig: Rig, target: str, round_trip_ms: int) -> str:
    proxy = rig.proxy(endpoint(target, accept="reliable", exchange="one-way"))
    port = free_port()
    rig.program(Program(rig.folder / "distance.log", sys.executable,
                        Path(__file__).with_name("distance.py"), port, proxy.port,
                        round_trip_ms)).wait_for_port(port)
    return f"http://127.0.0.1:{port}/orders"


def start_rmproxy(rig: Rig, row: Row, sink_port: int, config: str = "") -> Subject:
    target = f"http://127.0.0.1:{sink_port}/orders"
    if row.round_trip_ms:
        target = distant_proxy(rig, target, row.round_trip_ms)
    config += f"[server]\nthreads = {row.threads}\n" if row.threads else ""
    for index in range(row.endpoints):
        config += endpoint(target, f"orders{index or ''}", accept=row.accept, send=row.send,
                           exchange="request-reply" if row.echo else "one-way",
                           max_in_flight=row.callers if row.callers > 64 else None)
    proxy = rig.proxy().configure(config)
    sync_log = rig.folder / "syncs" if row.slow_disk else None
    if sync_log:
        proxy.environment = {"LD_PRELOAD": str(BINARY.parent / "tests/bench/libslow_disk.so"),
                             "SYNC_LOG": str(sync_log)}
    proxy.start()
    return Subject(proxy.pid, proxy.port, sync_log=sync_log)


def family_cpu_seconds(pid: int) -> float:
    """Of a process and its children, living or not."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = stat.read_text().rsplit(")", 1)[1].split()
            if str(pid) in (stat.parent.name, fields[1]):
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def start_cluster(rig: Rig, row: Row, sink_port: int, nodes: int) -> Subject:
    """The callers come to the last node, and the first one is the endpoint's."""
    postgres = rig.adopt(closing(Postgres())).start()
    started = Cluster(rig, postgres).start(
        endpoint(f"http://127.0.0.1:{sink_port}/orders", accept=row.accept, exchange="one-way"),
        nodes)

    def spent() -> tuple[float, int, float]:
        logged = int(postgres.sql("SELECT pg_current_wal_lsn() - '0/0'"))
        return family_cpu_seconds(postgres.pid), logged, family_cpu_seconds(started[0].pid)
    before = spent()

    def costs() -> dict[str, float]:
        messages = started[0].api("status")["endpoints"][0]["totals"]["accepted"]
        postgres.sql("VACUUM")  # A short run would leave these two for later.
        postgres.sql("CHECKPOINT")
        cpu, logged, owner = ((end - start) / messages for start, end in zip(before, spent()))
        return {"CPU of the owner": owner * 1e6, "CPU of the database": cpu * 1e6,
                "WAL bytes/message": logged}
    return Subject(started[-1].pid, started[-1].port, more_figures=costs)


def start_cxf(rig: Rig, row: Row, sink_port: int) -> Subject:
    """Durable, on embedded Derby."""
    port = free_port()
    jvm = rig.adopt(start_gateway(rig.folder, f"http://127.0.0.1:{port}/orders",
                                  f"http://127.0.0.1:{sink_port}/orders"))
    return Subject(jvm.process.pid, port, warm_up=40)


def start_gsoap(rig: Rig, row: Row, sink_port: int) -> Subject:
    """The same job in memory only."""
    gateway = rig.program(GsoapServer(
        rig.folder, "1.1", "1.2", "echo" if row.echo else "oneway",
        "--forward", f"http://127.0.0.1:{sink_port}/orders",
        role="server" if row.accept == "reliable" else "gateway", record=False))
    return Subject(gateway.process.pid, gateway.port)


def start_nginx(rig: Rig, row: Row, sink_port: int) -> Subject:
    """The floor: it relays the callers' traffic with no XML and no disk."""
    port = free_port()
    temporaries = "".join(f"{kind}_temp_path .;"
                          for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
    config = rig.folder / "nginx.conf"
    config.write_text(f"""
        daemon off; master_process off; pid nginx.pid; error_log stderr;
        events {{ worker_connections 4096; }}
        http {{
          access_log off; keepalive_requests 1000000000; {temporaries}
          client_body_buffer_size {row.size + 8192}; client_max_body_size 0;
          upstream sink {{
            server 127.0.0.1:{sink_port}; keepalive {row.callers}; keepalive_requests 1000000000;
          }}
          server {{
            listen 127.0.0.1:{port};
            location / {{
              proxy_pass http://sink; proxy_http_version 1.1; proxy_set_header Connection "";
            }}
          }}
        }}""")
    nginx = rig.program(Program(rig.folder / "nginx.log", "/usr/sbin/nginx", "-e", "stderr",
                                "-p", rig.folder, "-c", config))
    nginx.wait_for_port(port)
    return Subject(nginx.process.pid, port)


SUBJECTS: dict[str, Callable[[Rig, Row, int], Subject]] = {
    "rmproxy": start_rmproxy, "gsoap": start_gsoap, "nginx": start_nginx, "cxf": start_cxf,
    "postgresql": partial(start_cluster, nodes=1), "relayed": partial(start_cluster, nodes=2),
    "unaudited": partial(start_rmproxy, config="[audit]\nenabled = false\n"),
}
