"""SAML 2.0 assertions, as somebody else would issue them."""

import subprocess
import uuid
from datetime import datetime, timedelta, timezone
from pathlib import Path

from .tls import Identity

SAML = "urn:oasis:names:tc:SAML:2.0:assertion"
DSIG = "http://www.w3.org/2000/09/xmldsig#"
C14N = "http://www.w3.org/2001/10/xml-exc-c14n#"


def date_time(seconds_from_now: float = 0) -> str:
    moment = datetime.now(timezone.utc) + timedelta(seconds=seconds_from_now)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def assertion(subject: str, seconds: float = 3600, holder: Identity | None = None,
              issuer: Identity | None = None) -> str:
    """Its sender vouches for it, unless it names the key of a `holder`. `issuer` signs it."""
    name, confirmation = f"_{uuid.uuid4().hex}", ""
    if holder:
        certificate = "".join(Path(holder.certificate).read_text().splitlines()[1:-1])
        confirmation = (
            '<saml:SubjectConfirmationData xmlns:i="http://www.w3.org/2001/XMLSchema-instance" '
            f'i:type="saml:KeyInfoConfirmationDataType"><ds:KeyInfo xmlns:ds="{DSIG}"><ds:X509Data>'
            f"<ds:X509Certificate>{certificate}</ds:X509Certificate></ds:X509Data></ds:KeyInfo>"
            "</saml:SubjectConfirmationData>")
    method = "urn:oasis:names:tc:SAML:2.0:cm:" + ("holder-of-key" if holder else "sender-vouches")
    xml = (f'<saml:Assertion xmlns:saml="{SAML}" ID="{name}" Version="2.0" '
           f'IssueInstant="{date_time()}"><saml:Issuer>urn:example:issuer</saml:Issuer>'
           f"{_blank_signature(name) if issuer else ''}"
           f"<saml:Subject><saml:NameID>{subject}</saml:NameID>"
           f'<saml:SubjectConfirmation Method="{method}">{confirmation}</saml:SubjectConfirmation>'
           f'</saml:Subject><saml:Conditions NotOnOrAfter="{date_time(seconds)}"/>'
           "</saml:Assertion>")
    if not issuer:
        return xml
    return subprocess.run(
        ["xmlsec1", "--sign", "--privkey-pem", f"{issuer.key},{issuer.certificate}",
         "--id-attr:ID", "Assertion", "-"], input=xml, text=True, check=True,
        capture_output=True).stdout


def _blank_signature(name: str) -> str:
    return (f'<ds:Signature xmlns:ds="{DSIG}"><ds:SignedInfo>'
            f'<ds:CanonicalizationMethod Algorithm="{C14N}"/>'
            f'<ds:SignatureMethod Algorithm="{DSIG}rsa-sha1"/><ds:Reference URI="#{name}">'
            f'<ds:Transforms><ds:Transform Algorithm="{DSIG}enveloped-signature"/>'
            f'<ds:Transform Algorithm="{C14N}"/></ds:Transforms>'
            f'<ds:DigestMethod Algorithm="{DSIG}sha1"/><ds:DigestValue/></ds:Reference>'
            "</ds:SignedInfo><ds:SignatureValue/>"
            "<ds:KeyInfo><ds:X509Data/></ds:KeyInfo></ds:Signature>")
