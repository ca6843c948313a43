"""Metro, CXF and WCF with keys. Each Java client builds from the WSDL that its server publishes."""

from copy import deepcopy

from lxml import etree

from .. import jvm, parties
from ..contract import MTOM
from . import third_parties
from .keys import JVM_FLAGS, PASSWORD, STORE_PASSWORD, USER, key_file
from .policy import ADDRESSING, SAML_TYPE
from .trial import LIMIT_SECONDS

_WSU = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd"


def _private(name, namespace, attributes="", content=""):
    """An assertion of Metro's own, which it leaves out of the WSDL that it publishes."""
    return (f'<m:{name} xmlns:m="http://schemas.sun.com/{namespace}" p:visibility="private" '
            f'xmlns:p="http://java.sun.com/xml/ns/wsit/policy" {attributes}>{content}</m:{name}>')


def _stores(namespace, owner, more=""):
    store = f'type="PKCS12" storepass="{STORE_PASSWORD}" location="{key_file(owner)}.p12"'
    return (_private("KeyStore", namespace, f'{store} alias="{owner}"')
            + _private("TrustStore", namespace, f"{store} {more}"))


def metro_service_settings(case, owner="service"):
    namespace = "2006/03/wss/server"
    validator = '<m:Validator name="usernameValidator" classname="interop.MetroPeer$Passwords"/>'
    lifetime = f"<m:LifeTime>{case.context_seconds * 1000}</m:LifeTime>"
    kerberos = _private("KerberosConfig", namespace, 'loginModule="service"')
    return (_stores(namespace, owner) + kerberos * case.by_windows
            + _private("ValidatorConfiguration", namespace, content=validator)
            + _private("SCConfiguration", "ws/2006/05/sc/server", content=lifetime))


def _metro_sts_settings(case):
    provider = ('<m:ServiceProvider endpoint="default"><m:CertAlias>service</m:CertAlias>'
                f"<m:TokenType>{SAML_TYPE}1.1</m:TokenType></m:ServiceProvider>")
    return metro_service_settings(case, "sts") + _private(
        "STSConfiguration", "ws/2006/05/trust/server",
        f'encryptIssuedKey="true" encryptIssuedToken="{str(case.variant == "encrypted").lower()}"',
        "<m:LifeTime>300000</m:LifeTime><m:Issuer>urn:example:sts</m:Issuer>"
        "<m:Contract>com.sun.xml.ws.security.trust.impl.WSTrustContractImpl</m:Contract>"
        f"<m:ServiceProviders>{provider}</m:ServiceProviders>")


def metro_client_settings():
    namespace = "2006/03/wss/client"
    login = (f'<m:CallbackHandler name="usernameHandler" default="{USER}"/>'
             f'<m:CallbackHandler name="passwordHandler" default="{PASSWORD}"/>')
    return (_stores(namespace, "client", 'peeralias="service"')
            + _private("CallbackHandlerConfiguration", namespace, content=login)
            + _private("SCClientConfiguration", "ws/2006/05/sc/client",
                       'renewExpiredSCT="true" requireCancelSCT="true"'))


def _attach(definitions, assertions):
    """Gives the binding a second policy, as a client's own configuration would."""
    namespace = etree.QName(definitions.find(".//{*}Policy")).namespace
    definitions.insert(0, etree.fromstring(
        f'<w:Policy xmlns:w="{namespace}" xmlns:u="{_WSU}" u:Id="Own">{assertions}</w:Policy>'))
    reference = etree.Element(f"{{{namespace}}}PolicyReference", URI="#Own")
    definitions.find("{*}binding").insert(0, reference)


class _SecuredStack(parties.JavaStack):
    def prepare(self, folder, cleanup):
        self._log = folder / f"{self.name}.log"
        flags = jvm.FRUGAL + JVM_FLAGS + third_parties.jvm_flags()
        self._jvm = cleanup.enter_context(jvm.Jvm(self.name, self._log, flags))

    def _start(self, trial, command, **options):
        """The cell gets all that the JVM logs meanwhile, for whichever cell."""
        start = self._log.stat().st_size
        trial.cleanup.callback(lambda: (trial.folder / f"{self.name}.log").write_bytes(
            self._log.read_bytes()[start:]))
        return super()._start(trial, command, addressing=ADDRESSING, **options)

    def serve(self, trial):
        wsdl = trial.folder / "server.wsdl"
        wsdl.write_text(self._service_wsdl(trial.case, trial.url))
        self._start(trial, "serve", url=trial.url, wsdl=wsdl.as_uri(), ordered=True,
                    binding=trial.case.unsecured.jaxws_binding, keys=key_file("service.p12"),
                    log=parties.delivery_log(trial)).result(LIMIT_SECONDS)

    def call(self, trial):
        case, definitions = trial.case, etree.fromstring(trial.published_wsdl())
        self._adapt(case, definitions)
        wsdl = trial.folder / "client.wsdl"
        wsdl.write_bytes(etree.tostring(definitions))
        return self._start(trial, "call", wsdl=wsdl.as_uri(), exchange=case.exchange,
                           count=trial.count, pause=int(case.pause * 1000),
                           keys=key_file("client.p12"))


class Metro(_SecuredStack):
    name = "metro"

    def serve(self, trial):
        super().serve(trial)
        if trial.case.token != "issued":
            return
        trial.sts_url = url = third_parties.new_sts_url()
        wsdl, name = trial.folder / "own-sts.wsdl", f"sts{trial.port}"
        wsdl.write_text(third_parties.sts_wsdl(trial.case, url, _metro_sts_settings(trial.case)))
        trial.cleanup.callback(self._jvm.start, "stop", name=name)
        self._jvm.start("serve", name=name, url=url, wsdl=wsdl.as_uri(), sts=True,
                        binding=trial.case.unsecured.jaxws_binding).result(LIMIT_SECONDS)

    def _service_wsdl(self, case, url):
        return case.wsdl(url, metro_service_settings(case))

    def _adapt(self, case, definitions):
        asked = definitions.find(".//{*}OptimizedMimeSerialization") is not None
        mtom = MTOM if case.variant == "mtom" and not asked else ""
        _attach(definitions, metro_client_settings() + mtom)
        if case.variant == "renewal":
            # After a renewal it looks at every operation's output, and fails if one has none.
            for section in "portType", "binding":
                operation = f"{{*}}{section}/{{*}}operation"
                definitions.find(f"{operation}[@name='Submit']").append(
                    deepcopy(definitions.find(f"{operation}[@name='Reject']/{{*}}output")))


class Cxf(_SecuredStack):
    """Of RM's own messages it signs only the Timestamp, unless the endpoint has SignedParts."""
    name = "cxf"

    def _service_wsdl(self, case, url):
        return case.wsdl(url, parts_at_endpoint=True)

    def _adapt(self, case, definitions):
        for parts in definitions.iterfind(".//{*}SignedParts"):
            around = [etree.QName(element).localname for element in parts.iterancestors()]
            if not any(name.endswith(("BootstrapPolicy", "Tokens")) for name in around):
                _attach(definitions, etree.tostring(parts, encoding=str, with_tail=False))
                return


class Wcf(parties.Wcf):
    def call(self, trial):
        case = trial.case
        login = (("--user", f"{USER}:{PASSWORD}") if case.by_password
                 else ("--certificate", key_file("client")))
        return parties.run_client(
            trial, "env", f"SSL_CERT_FILE={key_file('ca.pem')}", f"PEER_LIMIT={LIMIT_SECONDS}",
            parties.WCF_CLIENT, trial.wire.url, case.dialect.rm, case.dialect.soap, case.exchange,
            trial.count, *login)
