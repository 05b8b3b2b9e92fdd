import pytest

from tests.pipeline.workflow import Workflow


@pytest.fixture
def flow(repo, tmp_path):
    with Workflow.started(repo, tmp_path) as made:
        yield made
