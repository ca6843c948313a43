"""MIT's KDC, and Apache with mod_auth_gssapi in front of a service."""

import os
import subprocess
from pathlib import Path
from unittest import SkipTest

from .programs import Program
from .web import HOST, free_port

REALM = "EXAMPLE.TEST"
PASSWORD = "wonder-land-7"
MODULES = Path("/usr/lib/apache2/modules")


def _require(file: Path) -> None:
    if not file.exists():
        raise SkipTest(f"there is no {file}; scripts/test installs it")


class Realm:
    """Its users have PASSWORD, and this host's services `keytab`. The domain EXAMPLE is NTLM's."""

    def __init__(self, folder: Path) -> None:
        _require(Path("/usr/sbin/kadmin.local"))
        self.folder = folder
        self._port = free_port()
        self._environment = self.environment() | {"KRB5_KDC_PROFILE": os.devnull}
        (folder / "ntlm-users").write_text(f"EXAMPLE:alice:{PASSWORD}\nEXAMPLE:bob:{PASSWORD}\n")
        self._run("/usr/sbin/kdb5_util", "create", "-s", "-P", "master")
        self._run("/usr/sbin/kadmin.local", text=f"""
            addprinc +requires_preauth -pw {PASSWORD} alice
            addprinc +requires_preauth -pw {PASSWORD} bob
            addprinc +requires_preauth -pw {PASSWORD} -maxlife 2sec brief
            addprinc +requires_preauth -pw {PASSWORD} -pwexpire 2001-01-01 lapsed
            addprinc +requires_preauth -randkey robot
            ktadd -k {folder}/robot.keytab robot
            addprinc -randkey HTTP/localhost
            addprinc -randkey HTTP/{HOST}
            addprinc -randkey host/{HOST}
            ktadd -k {folder}/service.keytab HTTP/localhost HTTP/{HOST} host/{HOST}
            addprinc -randkey HTTP/elsewhere
        """)
        self.keytab = folder / "service.keytab"
        self.kdc = Program(folder / "kdc.out", "env", *assignments(self._environment),
                           "/usr/sbin/krb5kdc", "-n")
        self.kdc.wait_for_port(self._port)

    def environment(self, name: str = "krb5", defaults: str = "",
                    kdc_port: int = 0) -> dict[str, str]:
        """For a party to the realm. Its `defaults` override those of [libdefaults]."""
        file = self.folder / f"{name}.conf"
        file.write_text(f"""
            [libdefaults]
            {defaults}
            default_realm = {REALM}
            dns_lookup_kdc = false
            dns_uri_lookup = false
            dns_canonicalize_hostname = false
            qualify_shortname = ""
            udp_preference_limit = 1
            [realms]
            {REALM} = {{
              kdc = {HOST}:{kdc_port or self._port}
              kdc_listen = {HOST}:{self._port}
              kdc_tcp_listen = {HOST}:{self._port}
              database_name = {self.folder}/principals
              key_stash_file = {self.folder}/stash
            }}
            [logging]
            kdc = FILE:{self.folder}/kdc.log
        """.replace("\n            ", "\n"))
        return {"KRB5_CONFIG": str(file), "KRB5RCACHEDIR": str(self.folder),
                "KRB5CCNAME": str(self.folder / f"{name}.tickets")}

    def acceptor_environment(self) -> dict[str, str]:
        return self.environment("acceptor") | {
            "KRB5_KTNAME": str(self.keytab), "NTLM_USER_FILE": str(self.folder / "ntlm-users"),
            "KRB5RCACHETYPE": "none"}

    def logged_in(self, user: str) -> dict[str, str]:
        """The environment of somebody who has run kinit."""
        environment = self.environment(user)
        self._run("env", *assignments(environment), "kinit", user, text=PASSWORD)
        return environment

    def count(self, words: str) -> int:
        """How often the KDC has logged them."""
        return (self.folder / "kdc.log").read_text().count(words)

    def _run(self, *command: str, text: str = "") -> None:
        subprocess.run(command, input=text, text=True, check=True, capture_output=True,
                       env=os.environ | self._environment)


def assignments(environment: dict[str, str]) -> list[str]:
    return [f"{name}={value}" for name, value in environment.items()]


class Apache(Program):
    """Passes on the requests of those who log in by `mechanism`, with their name in X-User."""

    def __init__(self, folder: Path, realm: Realm, origin: str, mechanism: str = "krb5",
                 keep_alive: str = "On", environment: dict[str, str] | None = None) -> None:
        _require(MODULES / "mod_auth_gssapi.so")
        port = free_port()
        self.url = f"http://localhost:{port}/orders"
        modules = "mpm_event authn_core authz_core authz_user auth_gssapi headers proxy proxy_http"
        config = folder / f"apache-{port}.conf"
        self._requests = config.with_suffix(".requests")
        config.write_text("".join(f"LoadModule {name}_module {MODULES}/mod_{name}.so\n"
                                  for name in modules.split()) + f"""
            ServerName localhost
            Listen {HOST}:{port}
            PidFile {config.with_suffix(".pid")}
            ErrorLog {config.with_suffix(".errors")}
            CustomLog {self._requests} "%m %>s"
            ProxyPass / {origin}/ disablereuse=On
            RequestHeader set X-User expr=%{{REMOTE_USER}}
            RequestHeader unset Authorization
            KeepAlive {keep_alive}
            <Location />
              AuthType GSSAPI
              AuthName orders
              GssapiAllowedMech {mechanism}
              GssapiConnectionBound {"On" if mechanism == "ntlmssp" else "Off"}
              Require valid-user
            </Location>
        """)
        super().__init__(config.with_suffix(".log"), "env",
                         *assignments(realm.acceptor_environment() | (environment or {})),
                         "/usr/sbin/apache2", "-X", "-d", folder, "-f", config)
        self.wait_for_port(port)

    @property
    def requests(self) -> list[str]:
        """The method and status of each."""
        return self._requests.read_text().splitlines()

    def stop(self) -> int:
        self.process.kill()  # It is one process, which takes seconds to end by itself.
        return self.process.wait()
