"""The service under message security with a Windows login, as the standard bindings come.

MIT's GSSAPI stands in for Windows. The process's environment must be a Realm's acceptor's.
"""

import copy
import hashlib
import os
import threading
from email.utils import formatdate
from typing import Any

from gssapi.raw.ext_ggf import inquire_sec_context_by_oid
from gssapi.raw.misc import GSSError
from gssapi.raw.oids import OID
from gssapi.sec_contexts import SecurityContext
from lxml import etree

from ..envelopes import Body, Dialect, fault_xml, new_id
from ..message import Message
from ..saml import date_time
from .duplex import addressed, is_addressable
from .host import Contract, WcfService
from .protection import (WSS, WSSE, WSU, XENC, Insecure, Key, Verifier, bytes_in, canonical, p_sha1,
                         protected, text_of)

# By the version of WS-RM that they go with.
_TRUST = {"1.0": "http://schemas.xmlsoap.org/ws/2005/02/trust",
          "1.1": "http://docs.oasis-open.org/ws-sx/ws-trust/200512"}
_CONVERSATION = {"1.0": "http://schemas.xmlsoap.org/ws/2005/02/sc",
                 "1.1": "http://docs.oasis-open.org/ws-sx/ws-secureconversation/200512"}
_POLICY = {"1.0": "http://schemas.xmlsoap.org/ws/2005/07/securitypolicy",
           "1.1": "http://docs.oasis-open.org/ws-sx/ws-securitypolicy/200702"}
_SPNEGO = _TRUST["1.0"] + "/spnego"  # In either generation.


class _Opened(Message):
    key: Key


class WindowsService(WcfService):
    negotiates = True  # negotiateServiceCredential
    session_seconds = 15 * 3600.0
    spoils_authenticator = False

    def __init__(self, contract: Contract, dialect: Dialect = Dialect("1.0"),
                 **settings: Any) -> None:
        self.opened: list[Message] = []  # Each request that passed, in plain.
        self.users: list[str] = []  # Of each session's context.
        self.insecure: list[str] = []  # Why each of the others did not.
        self._trust, self._conversation = _TRUST[dialect.rm], _CONVERSATION[dialect.rm]
        self._handshakes: dict[str, tuple[Any, list[bytes]]] = {}
        self._keys: dict[tuple[str, str], Key] = {}  # By identifier and instance.
        super().__init__(contract, dialect, **settings)

    def recycle(self) -> None:
        super().recycle()
        self._keys.clear()

    def security_policy(self) -> str:
        def nested(name: str, content: str) -> str:
            return f"<sp:{name}><wsp:Policy>{content}</wsp:Policy></sp:{name}>"

        def binding(token: str, content: str = "") -> str:
            return nested("SymmetricBinding", nested(
                "ProtectionToken", nested(token, "<sp:RequireDerivedKeys/>" + content))
                + nested("AlgorithmSuite", "<sp:Basic256/>")
                + "<sp:IncludeTimestamp/><sp:EncryptSignature/>")

        login = binding("SpnegoContextToken" if self.negotiates else "KerberosToken")
        session = binding("SecureConversationToken", nested("BootstrapPolicy", login))
        return f'<wsp:All xmlns:sp="{_POLICY[self.dialect.rm]}">{session}</wsp:All>'

    def message_policy(self) -> str:
        return (f'<wsp:Policy xmlns:sp="{_POLICY[self.dialect.rm]}"><sp:SignedParts/>'
                "<sp:EncryptedParts><sp:Body/></sp:EncryptedParts></wsp:Policy>")

    def secured(self, message: Message, request: Message) -> Message:
        if not isinstance(request, _Opened) or message.envelope is None:
            return message
        return protected(message, request.key, self._conversation)

    def on_closed(self, create: Message) -> None:
        """A duplex service then cancels the context, and awaits the answer."""
        assert isinstance(create, _Opened)
        body = self._trust_body("RequestSecurityToken", "RST/SCT/Cancel", (
            f"<t:RequestType>{self._trust}/Cancel</t:RequestType><t:CancelTarget>"
            f'<o:SecurityTokenReference xmlns:o="{WSSE}">{create.key.reference}'
            "</o:SecurityTokenReference></t:CancelTarget>"))
        self._post(self.secured(addressed(self.dialect.message(body, message_id=new_id()), create),
                                create))

    def handle(self, request: Message) -> Message | None:
        try:
            response = self._handle_secured(request)
        except Insecure as insecure:
            self.insecure.append(insecure.reason)
            response = self._answer(request, self._fault(insecure.subcode))
        return response and response.with_headers({"Date": formatdate(usegmt=True)})

    def _handle_secured(self, request: Message) -> Message | None:
        action = (request.action or "").removeprefix(self._trust)
        if action in ("/RST/Issue", "/RSTR/Issue"):
            return self._answer(request, self._negotiate(request, action == "/RST/Issue"))
        plain, (key, *endorsing) = Verifier(request, self._key_of).open()
        opened = _Opened(plain.body, plain.headers.items())
        opened.key = key
        if bool(key.context) == (action in ("/RST/SCT", "/RST/SCT/Renew")):
            raise Insecure("it is signed with the wrong kind of token")
        named = opened.value("s:Body/rm:CreateSequence/*/*[local-name() = 'Reference']/@URI")
        if opened.operation == "CreateSequence" and named != key.context:
            raise Insecure("CreateSequence does not name its context")
        self.opened.append(opened)
        if not key.context:
            return self._answer(opened, self._issue(opened, endorsing, action.endswith("/Renew")))
        if action == "/RST/SCT/Cancel":
            return self._answer(opened, self._trust_body(
                "RequestSecurityTokenResponse", "RSTR/SCT/Cancel", "<t:RequestedTokenCancelled/>"))
        if action == "/RSTR/SCT/Cancel":
            return Message(status=202)
        response = super().handle(opened)
        return response and self.secured(response, opened)

    def _answer(self, request: Message, body: Body) -> Message:
        answer = self.dialect.message(body, relates_to=request.message_id)
        is_fault = bool(answer.fault)
        if self.contract != "duplex":
            answer.status = 500 if is_fault else 200
            return self.secured(answer, request)
        if is_addressable(request, is_fault):
            posted = self.secured(addressed(answer, request, is_fault), request)
            threading.Thread(target=self._post, args=[posted], daemon=True).start()
        return Message(status=202)

    def _fault(self, subcode: str) -> Body:
        namespace = {"InvalidSecurity": WSSE, "BadContextToken": self._conversation,
                     "FailedAuthentication": self._trust}[subcode]
        xml = fault_xml(self.dialect.soap, "Sender", "The security check failed.", "a:" + subcode)
        return Body(xml.replace("<s:Fault>", f'<s:Fault xmlns:a="{namespace}">'),
                    "http://www.w3.org/2005/08/addressing/soap/fault")

    def _trust_body(self, name: str, action: str, content: str, label: str = "") -> Body:
        context = label and f' Context="{label}"'
        return Body(f'<t:{name} xmlns:t="{self._trust}" xmlns:u="{WSU}"{context}>{content}'
                    f"</t:{name}>", f"{self._trust}/{action}")

    def _key_of(self, token: Any) -> Key:
        if etree.QName(token).localname == "SecurityContextToken":
            name = token.findtext("{*}Identifier"), token.findtext("{*}Instance", "")
            if name not in self._keys:
                raise Insecure("the context is unknown", "BadContextToken")
            return self._keys[name]
        ticket, acceptor = bytes_in(token.getparent(), "BinarySecurityToken"), _acceptor()
        _step(acceptor, ticket, "InvalidSecurity")
        session_key = OID.from_int_seq("1.2.840.113554.1.2.2.5.5")
        return Key(inquire_sec_context_by_oid(acceptor, session_key)[0],
                   f'<o:KeyIdentifier ValueType="{WSS}oasis-wss-kerberos-token-profile-1.1'
                   f'#Kerberosv5APREQSHA1">{text_of(hashlib.sha1(ticket).digest())}'
                   "</o:KeyIdentifier>", _user_of(acceptor))

    def _new_token(self, secret: bytes, user: str, identifier: str, instance: str,
                   is_session: bool) -> str:
        named = instance and f' xmlns:c="{self._conversation}" c:Instance="{instance}"'
        self._keys[identifier, instance] = Key(secret, f'<o:Reference URI="{identifier}"{named}/>',
                                               user, identifier * is_session)
        return (f'<t:RequestedSecurityToken><c:SecurityContextToken xmlns:c="{self._conversation}" '
                f'u:Id="uuid-{os.urandom(8).hex()}"><c:Identifier>{identifier}</c:Identifier>'
                f"{instance and f'<c:Instance>{instance}</c:Instance>'}</c:SecurityContextToken>"
                "</t:RequestedSecurityToken>")

    def _negotiate(self, request: Message, is_first: bool) -> Body:
        leg = request.find("s:Body/*")[0]
        label = leg.get("Context")
        if is_first:
            self._handshakes[label] = _acceptor(), []
        kind = leg.find("{*}BinaryExchange").get("ValueType")
        if label not in self._handshakes or kind != _SPNEGO:
            raise Insecure("it is no leg of SPNEGO", "FailedAuthentication")
        acceptor, transcript = self._handshakes[label]
        token = _step(acceptor, bytes_in(leg, "BinaryExchange"), "FailedAuthentication")
        content = (f'<t:BinaryExchange ValueType="{_SPNEGO}">{text_of(token)}</t:BinaryExchange>'
                   * bool(token)) + _lifetime(900) * acceptor.complete
        answer = self._trust_body("RequestSecurityTokenResponse", "RSTR/Issue", content, label)
        transcript += [canonical(copy.deepcopy(leg)), canonical(etree.fromstring(answer.xml))]
        if not acceptor.complete:
            return answer
        secret = os.urandom(32)
        content += self._new_token(secret, _user_of(acceptor), new_id(), "", False) + (
            f'<t:RequestedProofToken><e:EncryptedKey xmlns:e="{XENC}"><e:EncryptionMethod '
            'Algorithm="http://schemas.xmlsoap.org/2005/02/trust/spnego#GSS_Wrap"/><e:CipherData>'
            f"<e:CipherValue>{text_of(acceptor.wrap(secret, True).message)}</e:CipherValue>"
            "</e:CipherData></e:EncryptedKey></t:RequestedProofToken>")
        digest = hashlib.sha1(b"".join(transcript[self.spoils_authenticator:])).digest()
        authenticator = (f"<t:Authenticator><t:CombinedHash>"
                         f"{text_of(p_sha1(secret, b'AUTH-HASH' + digest, 32))}"
                         "</t:CombinedHash></t:Authenticator>")
        members = [self._trust_body("RequestSecurityTokenResponse", "", each, label).xml
                   for each in (content, authenticator)]
        return self._trust_body("RequestSecurityTokenResponseCollection", "RSTR/Issue",
                                "".join(members))

    def _issue(self, request: _Opened, endorsing: list[Key], renews: bool) -> Body:
        if renews and not (endorsing and endorsing[0].context):
            raise Insecure("a Renew is not endorsed with its context")
        self.users += [request.key.user] * (not renews)
        entropy = os.urandom(32)
        secret = p_sha1(bytes_in(request.envelope, "BinarySecret"), entropy, 32)
        names = (endorsing[0].context, new_id()) if renews else (new_id(), "")
        action = "RSTR/SCT" + "/Renew" * renews
        answer = self._trust_body("RequestSecurityTokenResponse", action, (
            self._new_token(secret, request.key.user, *names, True)
            + f"<t:RequestedProofToken><t:ComputedKey>{self._trust}/CK/PSHA1</t:ComputedKey>"
            f"</t:RequestedProofToken><t:Entropy><t:BinarySecret>{text_of(entropy)}"
            f"</t:BinarySecret></t:Entropy>{_lifetime(self.session_seconds)}"))
        if self.dialect.rm == "1.0":
            return answer
        return self._trust_body("RequestSecurityTokenResponseCollection", action, answer.xml)


def _lifetime(seconds: float) -> str:
    return (f"<t:Lifetime><u:Created>{date_time()}</u:Created>"
            f"<u:Expires>{date_time(seconds)}</u:Expires></t:Lifetime>")


def _acceptor() -> Any:
    acceptor: Any = SecurityContext(usage="accept")
    acceptor.__DEFER_STEP_ERRORS__ = False
    return acceptor


def _step(acceptor: Any, token: bytes, subcode: str) -> bytes:
    try:
        return acceptor.step(token) or b""
    except GSSError as error:
        raise Insecure("the login failed", subcode) from error


def _user_of(acceptor: Any) -> str:
    return str(acceptor.initiator_name).rstrip("\0")
