"""The keys that keys.sh makes. They are kept from one run to the next."""

from pathlib import Path

from ..jvm import BUILD, made_from

KEYS = BUILD / "keys"
USER, PASSWORD = "alice", "wonderland"
CLIENT_SUBJECT = "CN=client,O=Example"
STORE_PASSWORD = "changeit"
# For a JVM's default TLS context, which CXF's bootstrap client uses whatever it is told.
JVM_FLAGS = [f"-Djavax.net.ssl.{setting}" for setting in (
    f"keyStore={KEYS}/service.p12", f"keyStorePassword={STORE_PASSWORD}",
    f"trustStore={KEYS}/client.p12", f"trustStorePassword={STORE_PASSWORD}")]


def make_keys():
    script = Path(__file__).with_name("keys.sh")
    made_from([script], KEYS, [script, KEYS])


def key_file(name):
    return str(KEYS / name)
