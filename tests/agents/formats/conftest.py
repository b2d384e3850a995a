import pytest

from tests.producers import Producers
from tests.registries import StandIn, apicurio


@pytest.fixture(scope="session")
def real(new_cluster, tmp_path_factory):
    """Producers on a real registry. It needs Java and Maven, which `new_cluster` checks for."""
    with apicurio(tmp_path_factory.mktemp("apicurio")) as url:
        yield Producers(url)


@pytest.fixture
def stand_in():
    with StandIn() as registry:
        yield registry


@pytest.fixture
def producers(stand_in):
    return Producers(stand_in.url)
