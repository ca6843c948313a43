"""The secured cases, and the WS-SecurityPolicy of each in the shape that WCF publishes.

A kind says how messages are protected:

    sc-x509, sc-user      SecureConversation, bootstrapped by certificates or by a UsernameToken
    sym-x509, sym-user    the same credentials on every message, without SecureConversation
    asym                  AsymmetricBinding
    tls-x509, tls-user    TLS and SecureConversation: WCF's TransportWithMessageCredential
    tls-endorsed          TLS, and a certificate that endorses every message

These are only for a service. With "sc-" in its name, the token is that of the bootstrap.

    kerberos, spnego      a Windows login gives the key
    issued                a token from an STS gives the key
    endorsed-issued       such a token endorses, with a key that is derived from its secret
    key-issued            likewise, but it names the client's certificate
    bearer-issued         it has no key, and is signed with the message
    asym-saml             AsymmetricBinding signs an assertion from a file, as in PEPPOL
    asym-key-saml         such an assertion names the client's certificate, and stands in for it
    tls-kerberos, tls-spnego    TLS, and a Windows login endorses
    tls-saml              TLS, and such an assertion endorses with the client's key, as in NHIN

"2005" is WS-RM 1.0 with the security specifications of that year, and "2007" is WS-RM 1.1 with
those of OASIS.
"""

from dataclasses import dataclass

from support import Dialect
from support.message import RM, WSA

from .. import contract

WSP = "http://schemas.xmlsoap.org/ws/2004/09/policy"
SP = {"2005": "http://schemas.xmlsoap.org/ws/2005/07/securitypolicy",
      "2007": "http://docs.oasis-open.org/ws-sx/ws-securitypolicy/200702"}
TRUST = {"2005": "http://schemas.xmlsoap.org/ws/2005/02/trust",
         "2007": "http://docs.oasis-open.org/ws-sx/ws-trust/200512"}
SAML_TYPE = "http://docs.oasis-open.org/wss/oasis-wss-saml-token-profile-1.1#SAMLV"
ADDRESSING = WSA["2005/08"]
_TOKENS = {"kerberos": "KerberosToken", "spnego": "SpnegoContextToken", "issued": "IssuedToken",
           "saml": "SamlToken"}
_SUITES = ("Basic128", "Basic192", "Basic256Sha256", "Basic256GCM")
_REFERENCES = {"issuer-serial": "RequireIssuerSerialReference",
               "key-identifier": "RequireKeyIdentifierReference"}


@dataclass(frozen=True)
class Case:
    kind: str
    year: str = "2007"
    # One departure from the core case: an algorithm suite, a kind of key reference, "no-rm",
    # "soap1.1", "mtom", "renewal" or "encrypt-first". For an STS: "encrypted" or "sts-x509".
    variant: str = ""
    link: str = "clean"

    pattern = "anonymous"

    def __str__(self):
        return f"{self.name}/{self.year}/{self.link}"

    @property
    def name(self):
        return self.kind + (self.variant and "+" + self.variant)

    @property
    def dialect(self):
        return Dialect("1.0" if self.year == "2005" else "1.1",
                       "1.1" if self.variant == "soap1.1" else "1.2", "2005/08")

    @property
    def unsecured(self):
        return contract.Case(self.dialect, "echo")

    @property
    def reliable(self):
        return self.variant != "no-rm"

    @property
    def over_tls(self):
        return self.kind.startswith("tls-")

    @property
    def by_password(self):
        return self.kind.endswith("-user")

    @property
    def has_context(self):
        return "sc-" in self.kind or self.kind in ("tls-x509", "tls-user")

    @property
    def token(self):
        """One of "kerberos", "spnego", "issued" and "saml", or empty."""
        last = self.kind.rpartition("-")[2]
        return last if last in _TOKENS else ""

    @property
    def by_windows(self):
        return self.token in ("kerberos", "spnego")

    @property
    def token_gives_key(self):
        return self.kind.removeprefix("sc-") == self.token

    @property
    def by_certificate(self):
        return self.token in ("", "saml") and not self.by_password or "key-" in self.kind

    @property
    def context_seconds(self):
        return 5 if self.variant == "renewal" else 900

    @property
    def pause(self):
        """Seconds between messages. Without WS-RM, only a pause keeps one-way messages in order."""
        return {"renewal": 1.7, "no-rm": 0.5}.get(self.variant, 0)

    @property
    def exchange(self):
        if self.kind == "asym-key-saml":
            return "oneway"
        return {"mtom": "mtom", "renewal": "echo"}.get(self.variant, "mixed")

    def wsdl(self, address, settings="", parts_at_endpoint=False):
        """`settings` are a stack's own assertions."""
        addressing, *reliability = self.unsecured.reliability()
        policy = _Policy(self)
        assertions = [addressing, *reliability * self.reliable, policy.of_endpoint(), settings]
        of_messages = "" if self.over_tls else policy.signed_parts() + _ENCRYPTED_BODY
        if parts_at_endpoint and of_messages:
            assertions.append(policy.signed_parts())
        if self.variant == "mtom":
            assertions.append(contract.MTOM)
        text = contract.wsdl(self.dialect.soap, address, assertions, of_messages, WSP)
        return text.replace("<definitions ", f'<definitions xmlns:sp="{SP[self.year]}" ', 1)


def _nested(name, *children, attributes=""):
    return f"<sp:{name}{attributes}><wsp:Policy>{''.join(children)}</wsp:Policy></sp:{name}>"


def _flags(*names):
    return "".join(f"<sp:{name}/>" for name in names)


def _headers(namespace, *names):
    return "".join(f'<sp:Header Name="{name}" Namespace="{namespace}"/>' for name in names)


_ENCRYPTED_BODY = "<sp:EncryptedParts><sp:Body/></sp:EncryptedParts>"
_DERIVED_KEYS = _flags("RequireDerivedKeys")


class _Policy:
    def __init__(self, case):
        self._case = case

    def of_endpoint(self):
        case = self._case
        if case.kind.startswith("asym"):
            initiator = (self._carried() if "key-" in case.kind
                         else self._certificate("AlwaysToRecipient"))
            signed = (_nested("SignedSupportingTokens", self._carried())
                      if case.kind == "asym-saml" else "")
            return _nested("AsymmetricBinding",
                           _nested("InitiatorToken", initiator),
                           _nested("RecipientToken", self._certificate("Never")),
                           self._layout(), self._protection()) + signed + self._options()
        if not case.has_context:
            return self._with_credentials()
        if case.over_tls:
            context = self._context("", self._with_credentials())
            return (self._transport() + _nested("EndorsingSupportingTokens", context)
                    + self._options())
        bootstrap = self.signed_parts(of_rm=False) + _ENCRYPTED_BODY + self._with_credentials()
        return self._symmetric(self._context(_DERIVED_KEYS, bootstrap)) + self._options()

    def signed_parts(self, of_rm=True):
        headers = _headers(ADDRESSING, "To", "From", "FaultTo", "ReplyTo", "MessageID", "RelatesTo",
                           "Action")
        if of_rm and self._case.reliable:
            headers += _headers(RM[self._case.dialect.rm], "Sequence", "SequenceAcknowledgement",
                                "AckRequested")
        return f"<sp:SignedParts><sp:Body/>{headers}</sp:SignedParts>"

    def _with_credentials(self):
        case = self._case
        if case.token_gives_key:
            return self._symmetric(self._carried(_DERIVED_KEYS)) + self._options()
        binding = (self._transport() if case.over_tls
                   else self._symmetric(self._certificate("Never", _DERIVED_KEYS)))
        if case.token:
            group = "Signed" if "bearer-" in case.kind else "Endorsing"
            token = self._carried(_DERIVED_KEYS * ("endorsed-" in case.kind))
            confirmation = ["RequireSignatureConfirmation"] * ("endorsed-" in case.kind)
            return (binding + _nested(group + "SupportingTokens", token)
                    + self._options(*confirmation))
        if case.by_password:
            encrypted = case.year == "2007" and not case.over_tls
            token = self._token("UsernameToken", "AlwaysToRecipient", _flags("WssUsernameToken10"))
            return (binding + _nested(f"Signed{'Encrypted' * encrypted}SupportingTokens", token)
                    + self._options())
        token = self._certificate("AlwaysToRecipient")
        if case.over_tls:
            to = f"<sp:SignedParts>{_headers(ADDRESSING, 'To')}</sp:SignedParts>"
            return binding + _nested("EndorsingSupportingTokens", token, to) + self._options()
        return (binding + _nested("EndorsingSupportingTokens", token)
                + self._options("RequireSignatureConfirmation"))

    def _token(self, name, when, *children):
        return _nested(name, *children, attributes=(
            f' sp:IncludeToken="{SP[self._case.year]}/IncludeToken/{when}"'))

    def _carried(self, more=""):
        case, trust = self._case, TRUST[self._case.year]
        more += {"kerberos": _flags("WssGssKerberosV5ApReqToken11"), "spnego": "",
                 "issued": _flags("RequireInternalReference"),
                 "saml": _flags("WssSamlV20Token11")}[case.token]
        when = "Once" if case.token == "kerberos" else "AlwaysToRecipient"
        token = self._token(_TOKENS[case.token], when, more)
        if case.token != "issued":
            return token
        key = ("Bearer" if "bearer-" in case.kind else "PublicKey" if case.by_certificate
               else "SymmetricKey")
        version = "1.1" if case.year == "2005" else "2.0"
        return token.replace("<wsp:Policy>", (
            f'<sp:RequestSecurityTokenTemplate xmlns:t="{trust}"><t:TokenType>{SAML_TYPE}{version}'
            f"</t:TokenType><t:KeyType>{trust}/{key}</t:KeyType></sp:RequestSecurityTokenTemplate>"
            "<wsp:Policy>"), 1)

    def _certificate(self, when, more=""):
        reference = _REFERENCES.get(self._case.variant, "RequireThumbprintReference")
        return self._token("X509Token", when, more, _flags(reference, "WssX509V3Token10"))

    def _context(self, more, bootstrap):
        return self._token("SecureConversationToken", "AlwaysToRecipient", more,
                           _nested("BootstrapPolicy", bootstrap))

    def _symmetric(self, token):
        return _nested("SymmetricBinding", _nested("ProtectionToken", token), self._layout(),
                       self._protection())

    def _transport(self):
        https = ('<sp:HttpsToken RequireClientCertificate="false"/>' if self._case.year == "2005"
                 else _nested("HttpsToken"))
        return _nested("TransportBinding", _nested("TransportToken", https), self._layout())

    def _layout(self):
        variant = self._case.variant
        suite = _flags(variant if variant in _SUITES else "Basic256")
        if variant == "Basic256GCM":
            suite = '<Basic256GCM xmlns="http://cxf.apache.org/custom/security-policy"/>'
        return (_nested("AlgorithmSuite", suite) + _nested("Layout", _flags("Strict"))
                + _flags("IncludeTimestamp"))

    def _protection(self):
        order = ("EncryptBeforeSigning" if self._case.variant == "encrypt-first"
                 else "EncryptSignature")
        return _flags(order, "OnlySignEntireHeadersAndBody")

    def _options(self, *more):
        references = _flags("MustSupportRefKeyIdentifier", "MustSupportRefIssuerSerial",
                            "MustSupportRefThumbprint", "MustSupportRefEncryptedKey", *more)
        trust = _flags("MustSupportIssuedTokens", "RequireClientEntropy", "RequireServerEntropy")
        return (_nested("Wss11", references)
                + _nested("Trust10" if self._case.year == "2005" else "Trust13", trust))
