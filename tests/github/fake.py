"""A stateful GitHub on loopback, for one repository whose commits are those of a real git repository.

It answers only with fields that abreast reads. `conformance` checks its traffic against GitHub's description.
"""

import base64
import io
import json
import re
import socket
import zipfile
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import RLock, Thread
from urllib.parse import parse_qsl, unquote, urlsplit

from abreast.git import Repository
from abreast.github.client import Client

REPOSITORY = "example/compiler"
TOKEN, READ_ONLY_TOKEN, PERSONAL_TOKEN = "dummy", "dummy-read-only", "dummy-personal"
BOT = {"login": "github-actions[bot]", "type": "Bot"}
MAINTAINER = {"login": "maintainer", "type": "User"}
TRIAGER = {"login": "triager", "type": "User"}
STRANGER = {"login": "stranger", "type": "User"}

_ROUTES = []


def route(verb, template):
    """`template` is the path as GitHub's description spells it, after /repos/{owner}/{repo}."""
    pattern = re.compile(f"/repos/{REPOSITORY}" + re.sub(r"{\w+}", "([^/]+)", template))

    def register(method):
        _ROUTES.append((verb, pattern, "/repos/{owner}/{repo}" + template, method))
        return method

    return register


@dataclass
class Exchange:
    verb: str
    path: str
    query: dict
    body: object
    token: str
    template: str | None = None
    status: int = 200
    answer: object = None
    headers: dict | None = None
    version: str | None = "2022-11-28"
    injected: bool = False


@dataclass
class _Fault:
    verb: str
    path: str
    status: int
    headers: dict
    message: str
    after: bool


class _RefusalError(Exception):
    def __init__(self, status=404, message="Not Found"):
        self.status, self.message = status, message


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


class FakeGitHub:
    def __init__(self, root=None):
        self.git = root and Repository(root)
        self.url = None
        self.pulls, self.runs, self.jobs, self.earlier_jobs = {}, {}, {}, defaultdict(list)
        self.comments, self.issues, self.labels, self.artifacts = [], [], [], []
        self.workflows = {"abreast.yml": 1}
        self.roles = {"maintainer": "maintain", "triager": "triage"}
        self.statuses, self.reactions, self.reruns, self.deployments = [], [], [], []
        self.is_private, self.site_is_public = False, True
        self.traffic = []
        self.waits = []  # What its clients would have slept.
        self._faults, self._ids, self._lock = [], count(101), RLock()

    @contextmanager
    def serving(self, listener=None):
        """On a listening socket, which may lie in another network namespace."""
        listener = listener or socket.create_server(("127.0.0.1", 0))
        server = ThreadingHTTPServer(None, _Handler, bind_and_activate=False)
        server.socket.close()
        server.socket, server.fake = listener, self
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield self
        finally:
            server.shutdown()
            server.server_close()

    @property
    def api_url(self):
        return f"{self.url}/api/v3"  # With a prefix, as on Enterprise Server.

    @property
    def env(self):
        return {"GITHUB_API_URL": self.api_url, "GITHUB_REPOSITORY": REPOSITORY, "GITHUB_TOKEN": TOKEN}

    def client(self, token=TOKEN):
        return Client(self.api_url, REPOSITORY, token, sleep=self.waits.append)

    def fail(self, verb, path, status, *, times=1, headers=None, message="Server Error", after=False):
        """Answer the next matching requests so. With `after`, they take effect all the same."""
        self._faults += [_Fault(verb, path, status, headers or {}, message, after)] * times

    def add_pull(self, head, *, number=7, body="", labels=(), fork=False, branch="change", merge=None, title="Change"):
        self.pulls[number] = {
            "number": number,
            "state": "open",
            "title": title,
            "body": body,
            "labels": [{"name": name} for name in labels],
            "user": STRANGER if fork else MAINTAINER,
            "head": {"ref": branch, "sha": head, "repo": {"full_name": "stranger/compiler" if fork else REPOSITORY}},
            "base": {"ref": "main", "sha": "0" * 40, "repo": {"full_name": REPOSITORY}},  # Stale, as it may be.
            "merge_commit_sha": merge,
        }
        return self.pulls[number]

    def add_comment(self, number, body, user=BOT):
        made = {"id": next(self._ids), "body": body, "user": user, "issue_url": f"{self.url}/issues/{number}"}
        made["created_at"] = self._now()
        self.comments.append(made | {"html_url": f"{self.url}/pull/{number}#issuecomment-{made['id']}"})
        return self.comments[-1]

    def add_run(self, event, head, *, branch="main", repository=REPOSITORY, workflow="abreast.yml"):
        number = next(self._ids)
        self.runs[number] = {
            "id": number,
            "workflow_id": self.workflows.setdefault(workflow, len(self.workflows) + 1),
            "event": event,
            "head_sha": head,
            "head_branch": branch,
            "head_repository": {"full_name": repository},
            "html_url": f"{self.url}/{REPOSITORY}/actions/runs/{number}",
            "run_attempt": 0,
            "created_at": self._now(),
        }
        return self.start_attempt(number)

    def _now(self):
        return (datetime(2030, 1, 1, tzinfo=UTC) + timedelta(minutes=next(self._ids))).strftime("%Y-%m-%dT%H:%M:%SZ")

    def start_attempt(self, number):
        run = self.runs[number]
        run |= {"run_attempt": run["run_attempt"] + 1, "run_started_at": self._now()}
        run |= {"status": "in_progress", "conclusion": None}
        self.earlier_jobs[number] += self.jobs.get(number, {}).values()
        self.jobs[number] = {}
        return run

    def end_run(self, number, conclusion="success"):
        self.runs[number] |= {"status": "completed", "conclusion": conclusion}

    def set_job(self, run, name, status, conclusion=None):
        """A job that is cancelled while it is queued has had no runner."""
        with self._lock:
            job = self.jobs[run].setdefault(name, {"id": next(self._ids), "name": f"abreast / {name}"})
            was_queued = job.get("status") == "queued" and conclusion == "cancelled"
            runner = None if status == "queued" or was_queued else "runner"
            job |= {"status": status, "conclusion": conclusion, "runner_name": runner}

    def add_artifact(self, run, name, content):
        """`content` is a zip file's bytes, or {name: text}."""
        if any((each["run"], each["name"]) == (run, name) for each in self.artifacts):
            raise _RefusalError(409, "An artifact with this name already exists on the workflow run")
        packed = content if isinstance(content, bytes) else zipped(content)
        made = {"id": next(self._ids), "name": name, "size_in_bytes": len(packed), "expired": False}
        self.artifacts.append(made | {"run": run, "zip": packed})
        return self.artifacts[-1]

    def answer(self, call):
        with self._lock:
            self.traffic.append(call)
            fault = next((each for each in self._faults if each.verb == call.verb and each.path in call.path), None)
            try:
                if not fault or fault.after:
                    call.answer = self._dispatch(call)
            except _RefusalError as refusal:
                call.status, call.answer = refusal.status, {"message": refusal.message}
            if fault:
                self._faults.remove(fault)
                call.status, call.headers, call.answer = fault.status, fault.headers, {"message": fault.message}
                call.injected = True

    def _dispatch(self, call):
        if call.path.startswith("/blobs/"):  # The store behind the API, which takes no token.
            if call.verb == "PUT":
                return self.add_artifact(int(call.query["run"]), call.query["name"], call.body)["id"]
            if "name" in call.query:
                return self._one(self.artifacts, run=int(call.query["run"]), name=call.query["name"])["zip"]
            return self._one(self.artifacts, id=int(call.path.rpartition("/")[2]))["zip"]
        if call.path == "/identity":
            return {"value": "dummy-identity"}
        if call.token not in (TOKEN, READ_ONLY_TOKEN, PERSONAL_TOKEN):
            raise _RefusalError(401, "Bad credentials")
        path = call.path.removeprefix("/api/v3") if call.path.startswith("/api/v3/") else ""
        if path == "/user":
            call.template = path
            if call.token == PERSONAL_TOKEN:
                return MAINTAINER
        if path == "/user" or (call.verb != "GET" and call.token == READ_ONLY_TOKEN):
            raise _RefusalError(403, "Resource not accessible by integration")
        for verb, pattern, template, method in _ROUTES:
            if verb == call.verb and (found := pattern.fullmatch(path)):
                call.template, call.status = template, {"POST": 201, "DELETE": 204}.get(verb, 200)
                return method(self, call, *map(unquote, found.groups()))
        raise _RefusalError

    def _page(self, call, items, key=None):
        size, page = min(int(call.query.get("per_page", 30)), 100), int(call.query.get("page", 1))
        if len(items) > size * page:
            call.headers = {"Link": f'<{self.url}{call.path}?per_page={size}&page={page + 1}>; rel="next"'}
        shown = items[size * (page - 1) : size * page]
        return {"total_count": len(items), key: shown} if key else shown

    def _one(self, items, **wanted):
        for item in items:
            if all(item[key] == value for key, value in wanted.items()):
                return item
        raise _RefusalError

    def _author(self, call):
        return MAINTAINER if call.token == PERSONAL_TOKEN else BOT

    def _log(self, ref, *options):
        listed = self.git.ask("rev-list", "--parents", *options, "--end-of-options", ref, "--")
        if listed is None:
            raise _RefusalError
        lines = map(str.split, listed.splitlines())
        return [{"sha": sha, "parents": [{"sha": each} for each in parents]} for sha, *parents in lines]

    def _files(self, base, head):
        return [
            {"filename": name}
            for name in self.git.run("diff", "--name-only", "-z", f"{base}...{head}").split("\0")[:-1]
        ]

    def _files_of(self, pull):
        return (
            pull["files"]
            if "files" in pull
            else self._files(pull["base"]["ref"], pull["head"]["sha"])
            if self.git
            else []
        )

    @route("GET", "/commits")
    def _list_commits(self, call):
        return self._page(call, self._log(call.query["sha"]))

    @route("GET", "/compare/{basehead}")
    def _compare(self, _call, basehead):
        base, head = basehead.split("...")
        shared = self._log(self.git.run("merge-base", base, head), "-1")[0]
        return {"merge_base_commit": shared, "files": self._files(base, head)[:300]}

    @route("GET", "/contents/{path}")
    def _get_content(self, call, path):
        blob = self.git.ask("rev-parse", "--verify", "--quiet", f"{call.query['ref']}:{path}")
        content = blob and self.git.raw("cat-file", "blob", blob)
        if content is None:
            raise _RefusalError
        return {"type": "file", "encoding": "base64", "content": base64.encodebytes(content).decode()}

    @route("GET", "/collaborators/{username}/permission")
    def _get_permission(self, _call, login):
        role = self.roles.get(login, "read")
        return {"permission": {"maintain": "write", "triage": "read"}.get(role, role), "role_name": role}

    @route("GET", "/pulls")
    def _list_pulls(self, call):
        def label(pull):
            return f"{pull['head']['repo']['full_name'].split('/')[0]}:{pull['head']['ref']}"

        wanted = (call.query.get("state", "open"), call.query["head"])
        return self._page(call, [pull for pull in self.pulls.values() if (pull["state"], label(pull)) == wanted])

    @route("GET", "/pulls/{pull_number}")
    def _get_pull(self, _call, number):
        pull = self._one(self.pulls.values(), number=int(number))
        return {key: pull[key] for key in pull.keys() - {"files"}} | {"changed_files": len(self._files_of(pull))}

    @route("GET", "/pulls/{pull_number}/files")
    def _list_files(self, call, number):
        return self._page(call, self._files_of(self._one(self.pulls.values(), number=int(number)))[:3000])

    @route("GET", "/issues/{issue_number}/comments")
    def _list_comments(self, call, number):
        return self._page(call, [each for each in self.comments if each["issue_url"].endswith(f"/{number}")])

    @route("POST", "/issues/{issue_number}/comments")
    def _create_comment(self, call, number):
        return self.add_comment(number, _within_limit(call.body)["body"], self._author(call))

    @route("PATCH", "/issues/comments/{comment_id}")
    def _edit_comment(self, call, number):
        comment = self._one(self.comments, id=int(number))
        comment |= _within_limit(call.body)
        return comment

    @route("DELETE", "/issues/comments/{comment_id}")
    def _delete_comment(self, _call, number):
        self.comments.remove(self._one(self.comments, id=int(number)))

    @route("GET", "/issues")
    def _list_issues(self, call):
        state, creator = call.query.get("state", "open"), call.query.get("creator")
        labels = set(filter(None, call.query.get("labels", "").split(",")))
        found = [
            issue
            for issue in reversed(self.issues)
            if state in ("all", issue["state"])
            and creator in (None, issue["user"]["login"])
            and labels <= {label["name"] for label in issue.get("labels", [])}
        ]
        return self._page(call, found)

    @route("POST", "/issues")
    def _create_issue(self, call):
        number = next(self._ids)
        facts = {
            "number": number,
            "state": "open",
            "user": self._author(call),
            "html_url": f"{self.url}/issues/{number}",
        }
        self.issues.append({"body": None, "labels": []} | facts)
        return self._edit_issue(call, number)

    @route("PATCH", "/issues/{issue_number}")
    def _edit_issue(self, call, number):
        issue = self._one(self.issues, number=int(number))
        issue |= _within_limit(call.body)
        issue["labels"] = [{"name": each} if isinstance(each, str) else each for each in issue["labels"]]
        return issue

    @route("GET", "/labels")
    def _list_labels(self, call):
        return self._page(call, self.labels)

    @route("GET", "/labels/{name}")
    def _get_label(self, _call, name):
        return self._one(self.labels, name=name)

    @route("POST", "/labels")
    def _create_label(self, call):
        name = call.body["name"]
        if len(name) > 50 or any(label["name"].lower() == name.lower() for label in self.labels):
            raise _RefusalError(422, "Validation Failed")
        self.labels.append(call.body)
        return call.body

    @route("GET", "/actions/runs/{run_id}")
    def _get_run(self, _call, number):
        return self._one(self.runs.values(), id=int(number))

    @route("GET", "/actions/workflows/{workflow_id}/runs")
    def _list_runs(self, call, workflow):
        if not workflow.isdigit() and workflow not in self.workflows:
            raise _RefusalError
        fields = {"head_sha": "head_sha", "branch": "head_branch", "event": "event"}
        wanted = {field: call.query[name] for name, field in fields.items() if name in call.query}
        wanted["workflow_id"] = self.workflows.get(workflow) or int(workflow)
        found = [run for run in reversed(self.runs.values()) if wanted.items() <= run.items()]
        return self._page(call, found, "workflow_runs")

    @route("GET", "/actions/runs/{run_id}/jobs")
    def _list_jobs(self, call, number):
        earlier = self.earlier_jobs[int(number)] if call.query.get("filter") == "all" else []
        return self._page(call, [*earlier, *self.jobs[int(number)].values()], "jobs")

    @route("POST", "/actions/jobs/{job_id}/rerun")
    def _rerun_job(self, _call, number):
        for run, jobs in self.jobs.items():
            if any(job["id"] == int(number) for job in jobs.values()) and self.runs[run]["status"] == "completed":
                self.reruns.append(self.start_attempt(run))
                return {}
        raise _RefusalError(403, "The workflow run containing this job is already running")

    @route("POST", "/statuses/{sha}")
    def _create_status(self, call, sha):
        self.statuses.append(call.body | {"sha": sha})
        return call.body

    @route("POST", "/issues/comments/{comment_id}/reactions")
    def _react(self, call, number):
        self.reactions.append((int(number), call.body["content"]))
        return call.body

    @route("GET", "/git/ref/{ref}")
    def _get_ref(self, _call, name):
        if self.git.find(f"refs/{name}") is None:
            raise _RefusalError
        return {"ref": f"refs/{name}"}

    @route("GET", "")
    def _get_repository(self, _call):
        return {"private": self.is_private}

    @route("GET", "/pages")
    def _get_site(self, _call):
        return {"public": self.site_is_public}

    @route("POST", "/pages/deployments")
    def _deploy(self, call):
        """It reports success for a version that it has had, and keeps the old site."""
        call.status, version = 200, call.body["pages_build_version"]
        if all(version != earlier["pages_build_version"] for earlier in self.deployments):
            self.deployments.append(call.body)
        return {"id": version, "page_url": "https://example.com/compiler/"}

    @route("GET", "/pages/deployments/{pages_deployment_id}")
    def _get_deployment(self, _call, _version):
        return {"status": "succeed"}

    @route("GET", "/actions/runs/{run_id}/artifacts")
    def _list_artifacts(self, call, number):
        found = [
            {key: each[key] for key in each.keys() - {"run", "zip"}}
            for each in self.artifacts
            if each["run"] == int(number) and call.query.get("name") in (None, each["name"])
        ]
        return self._page(call, found, "artifacts")

    @route("GET", "/actions/artifacts/{artifact_id}/{archive_format}")
    def _download_artifact(self, call, number, _format):
        call.status, call.headers = 302, {"Location": f"{self.url}/blobs/{number}?signature=secret"}


def _within_limit(fields):
    if len(fields.get("body") or "") > 65_536:
        raise _RefusalError(422, "Body is too long (maximum is 65536 characters)")
    return fields


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        address, content = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = content if self.command == "PUT" else json.loads(content) if content else None
        token = self.headers.get("Authorization", "").rpartition(" ")[2]
        call = Exchange(self.command, address.path, dict(parse_qsl(address.query)), body, token)
        call.version = self.headers.get("X-GitHub-Api-Version")
        self.server.fake.answer(call)
        raw = isinstance(call.answer, bytes)
        content = call.answer if raw else b"" if call.answer is None else json.dumps(call.answer).encode()
        self.send_response(call.status)
        kind = "application/zip" if raw else "application/json; charset=utf-8"
        for name, value in {"Content-Type": kind, "Content-Length": len(content), **(call.headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def log_message(self, *_):
        pass
