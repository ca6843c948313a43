"""SymmetricBinding with derived keys and EncryptSignature, as WCF writes it and demands it."""

import base64
import copy
import hashlib
import hmac
import os
import uuid
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any, Callable

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from lxml import etree

from ..message import RM, Message
from ..saml import C14N, DSIG, date_time

WSS = "http://docs.oasis-open.org/wss/"
WSSE = WSS + "2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"
WSU = WSS + "2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd"
XENC = "http://www.w3.org/2001/04/xmlenc#"
_ID = f"{{{WSU}}}Id"
_LABEL = b"WS-SecureConversation" * 2
_SKEW_SECONDS = 300


class Insecure(Exception):
    """`subcode` is InvalidSecurity, BadContextToken or FailedAuthentication."""

    def __init__(self, reason: str, subcode: str = "InvalidSecurity") -> None:
        self.reason, self.subcode = reason, subcode


@dataclass
class Key:
    secret: bytes
    reference: str  # The content of a SecurityTokenReference to it, in a message of the service's.
    user: str
    context: str = ""  # Its identifier, if it is a session's.


def text_of(data: bytes) -> str:
    return base64.b64encode(data).decode()


def bytes_in(element: Any, name: str) -> bytes:
    return base64.b64decode(element.findtext(".//{*}" + name))


def p_sha1(secret: bytes, seed: bytes, size: int) -> bytes:
    stream, link = b"", seed
    while len(stream) < size:
        link = hmac.digest(secret, link, "sha1")
        stream += hmac.digest(secret, link + seed, "sha1")
    return stream[:size]


def canonical(element: Any) -> bytes:
    return bytes(etree.tostring(element, method="c14n", exclusive=True))


def _digest(element: Any) -> bytes:
    return hashlib.sha1(canonical(element)).digest()


def _must_be_encrypted(plain: Message) -> bool:
    entry = next(iter(plain.find("s:Body/*")), None)
    return not (entry is None or etree.QName(entry).namespace in RM.values()
                or (plain.action or "").endswith("/Cancel"))


class Verifier:
    """`key_of` takes a token of the Security header."""

    def __init__(self, request: Message, key_of: Callable[[Any], Key]) -> None:
        self._root = copy.deepcopy(request.envelope)
        self._security = self._root.find("{*}Header/{*}Security")
        self._request, self._key_of = request, key_of
        self._keys: dict[str, Key] = {}

    def open(self) -> tuple[Message, list[Key]]:
        """The plain message, and the keys of its signatures, the primary one first."""
        if self._security is None:
            raise Insecure("there is no Security header")
        created = datetime.fromisoformat(self._security.findtext("{*}Timestamp/{*}Created"))
        if abs((datetime.now(timezone.utc) - created).total_seconds()) > _SKEW_SECONDS:
            raise Insecure("the Timestamp is out of date")
        was_encrypted = self._request.operation == "EncryptedData"
        if was_encrypted and self._security.find("{*}EncryptedData") is None:
            raise Insecure("the signature is not encrypted")
        for data in list(self._root.iter("{*}EncryptedData")):
            self._decrypt(data)
        primary, *endorsing = self._security.findall("{*}Signature")
        header, body = self._root
        routing = [block for block in header if block is not self._security]
        keys = [self._check(primary, [body, self._security.find("{*}Timestamp"), *routing]),
                *(self._check(each, [primary]) for each in endorsing)]
        header.remove(self._security)
        plain = Message(etree.tostring(self._root), self._request.headers.items())
        if _must_be_encrypted(plain) and not was_encrypted:
            raise Insecure("the Body is not encrypted")
        return plain, keys

    def _referred_to(self, reference: Any) -> Any:
        name = reference.get("URI").removeprefix("#")
        return self._root.xpath("//*[@*[local-name() = 'Id'] = $name]", name=name)[0]

    def _derive(self, user: Any) -> tuple[bytes, Key]:
        derived = self._referred_to(user.find("{*}KeyInfo//{*}Reference"))
        token = self._referred_to(derived.find(".//{*}Reference"))
        if self._security.index(token) > self._security.index(derived):
            raise Insecure("a token comes after its use")
        if token.get(_ID) not in self._keys:
            self._keys[token.get(_ID)] = self._key_of(token)
        key = self._keys[token.get(_ID)]
        size = int(derived.findtext("{*}Length"))
        return p_sha1(key.secret, _LABEL + bytes_in(derived, "Nonce"), size), key

    def _decrypt(self, data: Any) -> None:
        sealed = bytes_in(data, "CipherValue")
        cipher = Cipher(algorithms.AES(self._derive(data)[0]), modes.CBC(sealed[:16]))
        padded = cipher.decryptor().update(sealed[16:])
        scope = "".join(f' xmlns:{prefix}="{uri}"' for prefix, uri in data.nsmap.items() if prefix)
        holder = etree.fromstring(f"<holder{scope}>{padded[:-padded[-1]].decode()}</holder>")
        data.getparent().replace(data, holder[0])

    def _check(self, signature: Any, demanded: list[Any]) -> Key:
        secret, key = self._derive(signature)
        info = signature.find("{*}SignedInfo")
        if hmac.digest(secret, canonical(info), "sha1") != bytes_in(signature, "SignatureValue"):
            raise Insecure("a signature is wrong")
        signed = [self._referred_to(reference) for reference in info.findall("{*}Reference")
                  if bytes_in(reference, "DigestValue") == _digest(self._referred_to(reference))]
        if unsigned := [part.tag for part in demanded if part not in signed]:
            raise Insecure(f"these are not signed: {unsigned}")
        return key


def protected(message: Message, key: Key, conversation: str) -> Message:
    """`conversation` is the namespace of WS-SecureConversation."""
    root = etree.fromstring(message.body)
    header, body = root
    security = etree.fromstring(
        f'<o:Security xmlns:o="{WSSE}" xmlns:u="{WSU}"><u:Timestamp><u:Created>{date_time()}'
        f"</u:Created><u:Expires>{date_time(300)}</u:Expires></u:Timestamp></o:Security>")
    parts = [body, *header, security[0]]
    header.append(security)
    for part in parts:
        part.set(_ID, f"uuid-{uuid.uuid4()}")

    def derive(name: str, size: int) -> tuple[bytes, str]:
        nonce = os.urandom(16)
        security.append(etree.fromstring(
            f'<c:DerivedKeyToken xmlns:c="{conversation}" xmlns:o="{WSSE}" xmlns:u="{WSU}" '
            f'u:Id="{name}"><o:SecurityTokenReference>{key.reference}</o:SecurityTokenReference>'
            f"<c:Length>{size}</c:Length><c:Nonce>{text_of(nonce)}</c:Nonce></c:DerivedKeyToken>"))
        return p_sha1(key.secret, _LABEL + nonce, size), (
            f'<KeyInfo xmlns="{DSIG}"><o:SecurityTokenReference xmlns:o="{WSSE}">'
            f'<o:Reference URI="#{name}"/></o:SecurityTokenReference></KeyInfo>')

    signature = _signature(parts, *derive("_signing", 24))
    if _must_be_encrypted(message):
        encryption = derive("_encrypting", 32)
        body.replace(body[0], _encrypted(body[0], "Content", *encryption))
        signature = _encrypted(signature, "Element", *encryption)
    security.append(signature)
    return Message(etree.tostring(root), message.headers.items(), message.status)


def _signature(parts: list[Any], secret: bytes, key_info: str) -> Any:
    references = "".join(
        f'<Reference URI="#{part.get(_ID)}"><Transforms><Transform Algorithm="{C14N}"/>'
        f'</Transforms><DigestMethod Algorithm="{DSIG}sha1"/>'
        f"<DigestValue>{text_of(_digest(part))}</DigestValue></Reference>" for part in parts)
    signature = etree.fromstring(
        f'<Signature xmlns="{DSIG}"><SignedInfo><CanonicalizationMethod Algorithm="{C14N}"/>'
        f'<SignatureMethod Algorithm="{DSIG}hmac-sha1"/>{references}</SignedInfo><SignatureValue/>'
        f"{key_info}</Signature>")
    signature[1].text = text_of(hmac.digest(secret, canonical(signature[0]), "sha1"))
    return signature


def _encrypted(element: Any, kind: str, secret: bytes, key_info: str) -> Any:
    plain, start = etree.tostring(element), os.urandom(16)
    padding = 16 - len(plain) % 16
    sealed = Cipher(algorithms.AES(secret), modes.CBC(start)).encryptor().update(
        plain + bytes([padding] * padding))
    return etree.fromstring(
        f'<e:EncryptedData xmlns:e="{XENC}" Type="{XENC}{kind}"><e:EncryptionMethod '
        f'Algorithm="{XENC}aes256-cbc"/>{key_info}<e:CipherData><e:CipherValue>'
        f"{text_of(start + sealed)}</e:CipherValue></e:CipherData></e:EncryptedData>")
