import os
import pty
import subprocess
import sys

from abreast import terminal


def test_text_cannot_give_orders_to_the_runner_or_the_terminal(capsys):
    terminal.log("a\n  ::error::b\r::stop-commands::x ##[add-mask]\x1b[2J")
    assert capsys.readouterr().err == "a\n\\  ::error::b\\r::stop-commands::x ## [add-mask]\\x1b[2J\n"


def test_actions_gets_plain_groups(capsys, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    with terminal.group("two\nlines%0A"), terminal.activity("working", 2) as show:
        show(1)
        terminal.log("inside")
    assert capsys.readouterr() == ("", "::group::two lines%250A\ninside\n::endgroup::\n")


def test_a_terminal_sees_progress_and_stdout_stays_clean():
    code = "from abreast import terminal\nwith terminal.activity('[b]Timing', 2) as show: show(1); print('result')"
    screen, device = pty.openpty()
    env = {**os.environ, "TERM": "xterm"}
    done = subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=device, env=env, check=True)
    assert done.stdout == b"result\n"
    assert b"[b]Timing" in os.read(screen, 1 << 16)
    os.close(screen)
    os.close(device)
