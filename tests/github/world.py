"""A user's repository on the fake GitHub, and the events that people cause in it."""

import json
from dataclasses import dataclass

from tests.github.fake import MAINTAINER, READ_ONLY_TOKEN, REPOSITORY, TOKEN, FakeGitHub

NUMBER = 7


@dataclass
class Event:
    name: str
    payload: dict
    commit: str
    run: dict
    token: str = TOKEN

    def variables(self, github, folder):
        """What the runner gives a step."""
        (folder / "event.json").write_text(json.dumps(self.payload))
        return github.env | {
            "GITHUB_SERVER_URL": github.url,
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{github.url}/identity",
            "GITHUB_TOKEN": self.token,
            "GITHUB_EVENT_NAME": self.name,
            "GITHUB_EVENT_PATH": str(folder / "event.json"),
            "GITHUB_SHA": self.commit,
            "GITHUB_RUN_ID": str(self.run["id"]),
            "GITHUB_RUN_ATTEMPT": str(self.run["run_attempt"]),
        }


class World:
    def __init__(self, repo):
        self.repo = repo
        self.github = FakeGitHub(repo.root)

    @property
    def pull(self):
        return self.github.pulls[NUMBER]

    @property
    def comment(self):
        [summary] = [each["body"] for each in self.github.comments if each["body"].startswith("<!-- abreast head=")]
        return summary

    @property
    def reply(self):
        return [each["body"] for each in self.github.comments if "<!-- abreast-reply" in each["body"]][-1]

    def merge(self, files):
        """A commit lands on main."""
        before, commit = self.github.git.find("main") or "0" * 40, self.repo.commit(files)
        if self.github.pulls:
            self._merge_again()
        return self.event("push", {"before": before, "after": commit, "ref": "refs/heads/main"}, commit)

    def open(self, files, **facts):
        self.repo.git("branch", "change")
        self.github.add_pull(None, number=NUMBER, **facts)
        return self.push(files, action="opened")

    def push(self, files, action="synchronize"):
        self.repo.git("switch", "--quiet", "change")
        self.pull["head"]["sha"] = self.repo.commit(files)
        self._merge_again()
        return self.on_pull(action)

    def label(self, name, by=MAINTAINER):
        self.pull["labels"].append({"name": name})
        return self.on_pull("labeled", label={"name": name}, sender=by)

    def unlabel(self, name, by=MAINTAINER):
        self.pull["labels"].remove({"name": name})
        return self.on_pull("unlabeled", label={"name": name}, sender=by)

    def edit(self, body):
        self.pull["body"] = body
        return self.on_pull("edited")

    def dispatch(self, **inputs):
        return self.event("workflow_dispatch", {"inputs": {key.replace("_", "-"): inputs[key] for key in inputs}})

    def say(self, body, by=MAINTAINER, issue=None):
        """A comment on the pull request, or on an issue."""
        issue = issue or {"number": NUMBER, "pull_request": {}}
        said = self.github.add_comment(issue["number"], body, by)
        return self.event("issue_comment", {"action": "created", "issue": issue, "comment": dict(said), "sender": by})

    def finished(self, event, action="completed"):
        return self.event("workflow_run", {"action": action, "workflow_run": event.run | {"pull_requests": []}})

    def rerun(self, event):
        self.github.start_attempt(event.run["id"])
        return event

    def on_pull(self, action, **more):
        head = self.pull["head"]
        source = head["repo"]["full_name"]
        run = self.github.add_run("pull_request", head["sha"], branch=head["ref"], repository=source)
        facts = {"action": action, "number": NUMBER, "pull_request": self.pull, "sender": self.pull["user"]}
        payload = json.loads(json.dumps(facts | more))
        token = TOKEN if source == REPOSITORY else READ_ONLY_TOKEN
        return Event("pull_request", self._payload(payload), self.pull["merge_commit_sha"], run, token)

    def event(self, name, payload, commit=None):
        commit = commit or self.github.git.resolve("main")
        workflow = "other.yml" if name in ("issue_comment", "workflow_run") else "abreast.yml"
        return Event(name, self._payload(payload), commit, self.github.add_run(name, commit, workflow=workflow))

    def _payload(self, payload):
        return payload | {"repository": {"full_name": REPOSITORY, "default_branch": "main"}}

    def _merge_again(self):
        self.repo.git("switch", "--quiet", "--detach", self.pull["base"]["ref"])
        self.repo.git("merge", "--quiet", "--no-ff", "--no-edit", self.pull["head"]["sha"])
        self.pull["merge_commit_sha"] = self.repo.git("rev-parse", "HEAD")
        self.repo.git("switch", "--quiet", "main")
