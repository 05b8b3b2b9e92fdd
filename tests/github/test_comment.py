import pytest

from abreast.github.comment import Stamp, post
from tests.github.fake import PERSONAL_TOKEN, STRANGER

HEAD = "a" * 40


@pytest.fixture(autouse=True)
def pull(github):
    return github.add_pull(HEAD)


def say(github, text, started=1, head=HEAD, client=None, is_news=True, **stamp):
    return post(client or github.client(), 7, text, Stamp(head, started, **stamp), is_news=is_news)


def texts(github):
    return [comment["body"].partition("\n")[2] for comment in github.comments if comment["user"] != STRANGER]


def test_a_second_push_edits_the_comment_even_on_page_two_and_when_people_copy_its_marker(github, pull):
    for text in [*["Thanks"] * 120, f"{Stamp(HEAD, 9)}\ncopied", f"> {Stamp(HEAD, 9)}"]:
        github.add_comment(7, text, STRANGER)
    say(github, "first")
    pull["head"]["sha"] = "b" * 40
    github.traffic.clear()
    say(github, "second", head="b" * 40)
    assert texts(github) == ["second"]
    assert github.comments[120]["body"].endswith("copied")
    assert len(github.traffic) <= 10


def test_another_bots_comment_that_quotes_the_marker_is_left_alone(github):
    github.add_comment(7, f"Summary of the thread:\n{Stamp(HEAD, 9)}")
    say(github, "ours")
    assert texts(github) == [str(Stamp(HEAD, 9)), "ours"]


def test_a_persons_token_edits_that_persons_comment(github):
    for text in ("first", "second"):
        say(github, text, client=github.client(PERSONAL_TOKEN))
    assert texts(github) == ["second"]


@pytest.mark.parametrize("took_effect", [True, False])
def test_a_failed_post_never_gives_two_comments(github, took_effect):
    github.fail("POST", "/comments", 502, times=2, after=took_effect)
    say(github, "once")
    assert texts(github) == ["once"]


def test_a_failed_edit_is_tried_again(github):
    say(github, "first")
    github.fail("PATCH", "/comments", 500)
    say(github, "second")
    assert texts(github) == ["second"]


def test_an_older_run_that_finishes_later_leaves_the_newer_comment(github):
    say(github, "newer", started=5)
    assert "newer" in say(github, "older", started=4)
    assert "newer" in say(github, "this run's progress", started=5, final=False)
    assert "moved on" in say(github, "an earlier push, run again", started=6, head="c" * 40)
    assert texts(github) == ["newer"]


def test_twins_from_a_race_become_one_comment(github):
    for _ in range(2):
        github.add_comment(7, f"{Stamp(HEAD, 1)}\ntwin")
    say(github, "one")
    assert texts(github) == ["one"]


def test_having_nothing_to_report_replaces_stale_news_only(github, pull):
    say(github, "nothing", is_news=False)
    assert texts(github) == []
    say(github, "news")
    pull["head"]["sha"] = "b" * 40
    say(github, "nothing", started=3, head="b" * 40, is_news=False)
    assert texts(github) == ["nothing"]


def test_a_dispatched_run_has_a_comment_of_its_own(github, pull):
    say(github, "check")
    for text in ("dispatched", "dispatched again"):
        say(github, text, started=2, dispatched=True)
    assert texts(github) == ["check", "dispatched again"]
