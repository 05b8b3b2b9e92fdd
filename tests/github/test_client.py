import socket
import time

import pytest

from abreast.git import Repository
from abreast.github.client import Client, ForbiddenError, GitHubError, parse_remote
from abreast.schema.errors import InputError
from tests.github.conformance import problems
from tests.github.fake import READ_ONLY_TOKEN, Exchange


@pytest.mark.parametrize(
    ("status", "headers", "message", "waits"),
    [
        (502, {}, "Bad Gateway", [1, 2]),
        (429, {"Retry-After": "7"}, "Slow down", [7, 7]),
        (429, {}, "Slow down", [60, 60]),
        (403, {}, "You have exceeded a secondary rate limit", [60, 60]),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1"}, "API rate limit exceeded", [1, 1]),
    ],
)
def test_a_passing_failure_is_waited_out_as_github_asks(github, status, headers, message, waits):
    github.fail("GET", "/labels", status, times=2, headers=headers, message=message)
    assert github.client().get("/labels") == []
    assert github.waits == waits


def test_it_gives_up_on_an_outage_and_on_a_wait_of_most_of_an_hour(github):
    github.fail("GET", "/labels", 503, times=5)
    with pytest.raises(GitHubError, match=r"503 .* try 5"):
        github.client().get("/labels")
    github.fail(
        "GET", "/labels", 403, headers={"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 3000}
    )
    with pytest.raises(GitHubError, match=r"again in \d+ minutes"):
        github.client().get("/labels")
    assert github.waits == [1, 2, 4, 8]


def test_a_refused_connection_is_a_clear_error_without_the_token():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        client = Client(f"http://127.0.0.1:{deaf.getsockname()[1]}", "a/b", "hunter2", sleep=lambda _: None)
        with pytest.raises(GitHubError, match=r"did not reach 127\.0\.0\.1") as caught:
            client.get("/labels")
    assert "hunter2" not in str(caught.value)


def test_a_missing_permission_is_not_retried(github):
    with pytest.raises(ForbiddenError, match="permissions"):
        github.client(READ_ONLY_TOKEN).create("/labels", {"name": "a"}, lambda: None)
    assert len(github.traffic) == 1


def test_pages_are_fetched_only_as_far_as_they_are_read(github):
    github.labels += [{"name": str(number)} for number in range(250)]
    assert next(github.client().pages("/labels")) == {"name": "0"}
    assert len(github.traffic) == 1
    assert list(github.client().pages("/labels")) == github.labels


@pytest.mark.parametrize(
    "url",
    [
        "git@github.com:a/b.c.git",
        "https://github.com/a/b.c",
        "https://x:y@github.com/a/b.c.git/",
        "ssh://git@github.com:22/a/b.c",
    ],
)
def test_a_remote_names_the_repository(url):
    assert parse_remote(url) == ("github.com", "a/b.c")
    assert parse_remote("../a/b") is None


def test_the_token_is_asked_for_and_does_not_follow_a_remote_to_another_host(repo, monkeypatch):
    monkeypatch.delenv("GH_TOKEN", raising=False)
    with pytest.raises(InputError, match="GITHUB_TOKEN is not set"):
        Client.from_environment()
    monkeypatch.setenv("GITHUB_TOKEN", "dummy")
    repo.git("remote", "add", "origin", "https://git.example.com/a/b")
    with pytest.raises(InputError, match="Set GITHUB_API_URL"):
        Client.from_environment(Repository(repo.root))


@pytest.mark.parametrize(
    ("fault", "problem"),
    [
        ({"query": {"size": "1"}}, "no parameter size"),
        ({"body": {"text": "a"}}, "'body' is a required property"),
        ({"answer": {"id": "1"}}, "not of type 'integer'"),
        ({"answer": {"user": {"name_tag": "a"}}}, "name_tag"),
        ({"status": 200}, "never answers 200"),
    ],
)
@pytest.mark.needs("github-openapi")
def test_traffic_that_github_would_not_have_is_noticed(fault, problem):
    template = "/repos/{owner}/{repo}/issues/{issue_number}/comments"
    sound = {"query": {}, "body": {"body": "a"}, "token": "", "template": template, "status": 201, "answer": {"id": 1}}
    assert problems(Exchange("POST", "", **sound)) == []
    assert problem in " ".join(problems(Exchange("POST", "", **sound | fault)))
