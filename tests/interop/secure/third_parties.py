"""What vouches for the proxy at a Java service: a Kerberos realm, and Metro's STS."""

import re
import shutil

from support import free_port
from support.kerberos import REALM, Realm
from support.web import HOST

from .policy import TRUST, Case

SERVICE_PRINCIPAL = f"host/{HOST}@{REALM}"
_realms = []


def realm():
    return _realms[0]


def start_realm(folder, cleanup):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    _realms.append(Realm(folder))
    cleanup.callback(realm().kdc.stop)


def jvm_flags():
    """Its services log in as "service"."""
    # Without these, the signatures of Metro's STS do not verify.
    flags = [f"-D{package}.ignoreLineBreaks=true" for package in (
        "org.apache.xml.security", "com.sun.org.apache.xml.internal.security")]
    if not _realms:
        return flags
    logins = realm().folder / "jaas.conf"
    logins.write_text(f"""service {{
        com.sun.security.auth.module.Krb5LoginModule required isInitiator=false storeKey=true
        useKeyTab=true keyTab="{realm().keytab}" principal="{SERVICE_PRINCIPAL}"; }};""")
    return [*flags, f"-Djava.security.auth.login.config={logins}",
            "-Djava.security.krb5.conf=" + realm().environment("java")["KRB5_CONFIG"],
            *(f"--add-opens=java.security.jgss/sun.security.{package}=ALL-UNNAMED"
              for package in ("jgss", "jgss.spi", "jgss.krb5", "krb5"))]


def new_sts_url():
    return f"http://{HOST}:{free_port()}/sts"


def sts_wsdl(case, address, settings=""):
    """The orders contract, with Issue in the place of Echo and of all else."""
    year, kind = case.year, "sym-x509" if case.variant == "sts-x509" else "sym-user"
    answer = "RSTR/Issue" if year == "2005" else "RSTRC/IssueFinal"
    text = (Case(kind, year, "no-rm").wsdl(address, settings)
            .replace('"urn:example:orders/EchoResponse"', f'"{TRUST[year]}/{answer}"')
            .replace('"urn:example:orders/Echo"', f'"{TRUST[year]}/RST/Issue"'))
    return re.sub(r'<operation name="(?!Echo").*?</operation>', "", text, flags=re.DOTALL)
