"""Fixtures for the system tests. tests/support/__init__.py shows how they are used."""

from contextlib import closing
from functools import partial

import pytest

from support import DIALECTS, Rig
from support.cluster import Cluster, Postgres
from support.kerberos import Realm
from support.secured import Keys, Pair


@pytest.fixture
def rig(tmp_path):
    """Starts proxies, services, partners and links, and ends them after the test."""
    rig = Rig(tmp_path)
    yield rig
    for proxy in rig.proxies:  # pytest shows this only if the test failed.
        print(f"--- log of {proxy.folder}\n{proxy.log[-6000:]}")
    rig.close()


@pytest.fixture
def service(rig):
    """A plain orders service."""
    return rig.service()


@pytest.fixture
def partner(rig):
    """A scripted WS-RM orders service."""
    return rig.rm_server()


@pytest.fixture(params=DIALECTS, ids=str)
def dialect(request):
    """Runs the test for each combination of RM, SOAP and Addressing versions."""
    return request.param


@pytest.fixture
def postgres():
    with closing(Postgres()) as server:
        yield server.start()
        print(f"--- log of PostgreSQL\n{server.log[-3000:]}")


@pytest.fixture
def cluster(postgres, rig):
    return Cluster(rig, postgres)


@pytest.fixture(scope="module")
def realm(tmp_path_factory):
    made = Realm(tmp_path_factory.mktemp("realm"))
    yield made
    made.kdc.stop()


@pytest.fixture(scope="session")
def message_keys(tmp_path_factory):
    return Keys(tmp_path_factory.mktemp("keys"))


@pytest.fixture
def secured(rig, service, message_keys):
    """Makes a Pair of proxies in front of `service`, with WS-Security between them."""
    return partial(Pair, rig, service, message_keys)
