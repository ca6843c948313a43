"""The work that is measured, and the three programs that do it."""

from dataclasses import dataclass
from typing import Callable

from support import Rig, endpoint, free_port
from support.programs import GsoapServer, Program


@dataclass(frozen=True)
class Row:
    title: str
    accept: str = "reliable"
    send: str = "plain"
    echo: bool = False
    size: int = 1024
    callers: int = 64
    pause_ms: int = 0


ROWS = {
    "one-way": Row("reliable -> plain, one-way, 64 sequences, 1 KiB"),
    "large": Row("reliable -> plain, one-way, 64 sequences, 100 KiB", size=100 * 1024),
    "request-reply": Row("reliable -> plain, request-reply, 64 sequences, 1 KiB", echo=True),
    "outbound": Row("plain -> reliable, one-way, 64 callers, 1 KiB", "plain", "reliable"),
    "latency": Row("reliable -> plain, one-way, one caller, 1 KiB, idle", callers=1, pause_ms=2),
}


@dataclass(frozen=True)
class Subject:
    pid: int
    port: int


def start_rmproxy(rig: Rig, row: Row, sink_port: int) -> Subject:
    proxy = rig.proxy(endpoint(f"http://127.0.0.1:{sink_port}/orders", accept=row.accept,
                               send=row.send, exchange="request-reply" if row.echo else "one-way"))
    return Subject(proxy.pid, proxy.port)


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
    "rmproxy": start_rmproxy, "gsoap": start_gsoap, "nginx": start_nginx,
}
