import pytest

from spectrail import Workspace
from tests.kg.backends import services
from tests.kg.backends.laboratory import stock


@pytest.fixture(scope="package", autouse=True)
def credentials():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in services.CREDENTIALS.items():
            patch.setenv(name, value)
        yield


def running(service):
    try:
        with service as started:
            yield started
    except services.NotInstalledError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="package")
def postgresql():
    yield from running(services.PostgreSQL())


@pytest.fixture(scope="package")
def oxigraph():
    yield from running(services.Oxigraph())


@pytest.fixture(scope="package")
def virtuoso():
    yield from running(services.Virtuoso())


@pytest.fixture(scope="package")
def stocked(tmp_path_factory):
    """The backup of a workspace with a trained model."""
    folder = tmp_path_factory.mktemp("stocked")
    stock(Workspace.init(folder)).backup(folder / "backup")
    return folder / "backup"


@pytest.fixture
def lab(stocked, tmp_path):
    return Workspace.restore(stocked, tmp_path / "lab")
