import pytest

from tests.actions.workflow import Workflow


@pytest.fixture
def flow(repo, tmp_path):
    with Workflow.started(repo, tmp_path) as made:
        yield made
