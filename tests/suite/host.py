"""A file host on loopback, which also answers as the Hugging Face Hub does."""

import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

_LARGE = (".safetensors", ".onnx", ".onnx_data", ".irpa")


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Host(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.commits, self.heads = {}, {}, {}
        self.faults = []  # For the next downloads: a status, or how many bytes to send before hanging up.
        self.refusals = {}  # Part of a request's first line → the status and headers that answer it, once.
        self.ranges, self.token, self.storage = True, None, self
        self.etags = False
        self.log = []
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def publish(self, repository, files):
        commit = sha256(repr((repository, files)).encode())[:40]
        self.commits[commit], self.heads[repository] = files, commit
        return commit

    @property
    def downloads(self):
        return [(path, headers) for method, path, headers in self.log if method == "GET" and "/api/" not in path]

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        host = self.server
        host.log.append((self.command, self.path, dict(self.headers)))
        for part in list(host.refusals):
            if part in self.requestline:
                status, headers = host.refusals.pop(part)
                return self._answer(status, **headers)
        if host.token and self.headers.get("Authorization") != f"Bearer {host.token}":
            return self._answer(401)
        if "/old/" in self.path:
            return self._answer(307, Location=self.path.replace("/old/", "/name/"))
        if found := re.fullmatch(r"/api/models/(.+)/revision/(\w+)", self.path):
            commit = host.heads.get(found[1]) if found[2] == "main" else found[2]
            siblings = [{"rfilename": name} for name in host.commits.get(commit, {})]
            model = {"id": found[1], "sha": commit, "siblings": siblings}
            return self._answer(200 if siblings else 404, json.dumps(model).encode())
        if found := re.fullmatch(r"/.+/resolve/(\w+)/(.+)", self.path):
            content = host.commits[found[1]][found[2]]
            if not found[2].endswith(_LARGE):
                return self._send(content, ETag=hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest())
            host.storage.files[f"/{sha256(content)}"] = content
            linked = {"Location": f"{host.storage.url}/{sha256(content)}", "X-Linked-Etag": f'"{sha256(content)}"'}
            return self._answer(302, **linked)
        if self.path not in host.files:
            return self._answer(404)
        content = host.files[self.path]
        return self._send(content, ETag=sha256(content)) if host.etags else self._send(content)

    do_HEAD = do_GET

    def _send(self, content, **headers):
        fault = self.server.faults.pop(0) if self.server.faults and self.command == "GET" else None
        asked = self.server.ranges and re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        start = int(asked[1]) if asked else 0
        if (fault and fault < 600) or (asked and start >= len(content)):
            return self._answer(fault or 416)
        return self._answer(206 if asked else 200, content[start:], fault, **headers)

    def _answer(self, status, body=b"", cut=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:cut])
