import pytest

from tests.github.conformance import check_traffic
from tests.github.fake import FakeGitHub


@pytest.fixture
def github():
    """With no commits. `tests.github.world` puts a repository behind one."""
    with FakeGitHub().serving() as fake:
        yield fake
    check_traffic(fake.traffic)
