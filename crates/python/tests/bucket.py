"""As much of S3 as Bifolio uses, on loopback. It records its requests and can misbehave.

It also serves reads to the clients for Google, Azure and plain HTTP.
"""

import contextlib
import hashlib
import re
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes
    # The client's, which tells its connections apart.
    port: int
    time: float

    @property
    def key(self):
        return self.path.removeprefix("/bucket").removeprefix("/")

    @property
    def signer(self):
        """The access key and the region of an S3 request."""
        return re.search(r"Credential=(.*?)/\d+/(.*?)/", self.headers["Authorization"]).groups()


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    # The body goes out in ten pieces, with this many seconds before each.
    pause: float = 0
    # The server falls silent after this many bytes of the body.
    stall_at: int | None = None
    # It hangs up there instead.
    hangs_up: bool = False
    has_length: bool = True


# No reply at all.
SILENCE = Reply()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def serve(self):
        url = urlsplit(self.path)
        request = Request(
            self.command,
            unquote(url.path),
            dict(parse_qsl(url.query, keep_blank_values=True)),
            self.headers,
            self.rfile.read(int(self.headers["Content-Length"] or 0)),
            self.client_address[1],
            time.monotonic(),
        )
        self.server.requests.append(request)
        reply = self.server.intercept(request) or self.server.answer(request)
        if reply is SILENCE:
            self.stall()
        else:
            self.send(reply)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def send(self, reply):
        self.send_response(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        if reply.has_length:
            self.send_header("Content-Length", len(reply.body))
        else:
            self.send_header("Connection", "close")
        self.end_headers()
        if self.command == "HEAD":
            return
        body = reply.body[: reply.stall_at]
        step = len(body) // 10 + 1
        for start in range(0, len(body), step):
            time.sleep(reply.pause)
            self.wfile.write(body[start : start + step])
        if reply.hangs_up:
            self.close_connection = True
        elif reply.stall_at is not None:
            self.stall()

    def stall(self):
        self.server.closed.wait()
        self.close_connection = True

    def log_message(self, *_):
        pass


class Bucket(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.options = {
            "aws_endpoint": self.url,
            "aws_allow_http": True,
            "aws_access_key_id": "option-id",
            "aws_secret_access_key": "option-secret",
        }
        self.objects = {}
        self.modified = {}
        self.uploads = {}
        self.requests = []
        self.page_size = 1000
        # Gives the reply to a request, or None for the usual one.
        self.intercept = lambda request: None
        self.lock = threading.Lock()
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def answer(self, request):
        with self.lock:
            if "uploads" in request.query or "uploadId" in request.query:
                return self.multipart(request)
            if "list-type" in request.query:
                return self.list(request.query)
            if "delete" in request.query:
                for key in re.findall("<Key>(.*?)</Key>", request.body.decode()):
                    self.objects.pop(key, None)
                return Reply(body=b"<DeleteResult><Deleted><Key/></Deleted></DeleteResult>")
            if request.method != "PUT":
                return self.get(request.key, request.headers["Range"])
            if request.headers["If-None-Match"] and request.key in self.objects:
                return Reply(412)
            return self.put(request.key, request.body)

    def put(self, key, data):
        self.objects[key] = data
        self.modified[key] = time.time()
        return Reply(headers={"ETag": tag(data)})

    def get(self, key, wanted=None):
        if key not in self.objects:
            return Reply(404)
        data = self.objects[key]
        headers = {"ETag": tag(data), "Last-Modified": formatdate(self.modified[key], usegmt=True)}
        if not wanted:
            return Reply(200, data, headers)
        first, last = wanted.removeprefix("bytes=").split("-")
        start = int(first) if first else max(len(data) - int(last), 0)
        stop = min(int(last) + 1, len(data)) if first and last else len(data)
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{len(data)}"
        return Reply(206, data[start:stop], headers)

    def list(self, query):
        after = query.get("continuation-token") or query.get("start-after", "")
        prefix = query.get("prefix", "")
        keys = sorted(key for key in self.objects if key.startswith(prefix) and key > after)
        page = keys[: self.page_size]
        items = [self.describe(key) for key in page]
        if page != keys:
            items.append(f"<NextContinuationToken>{page[-1]}</NextContinuationToken>")
        return Reply(body=f"<ListBucketResult>{''.join(items)}</ListBucketResult>".encode())

    def describe(self, key):
        modified = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.modified[key]))
        return (
            f"<Contents><Key>{key}</Key><Size>{len(self.objects[key])}</Size>"
            f"<LastModified>{modified}</LastModified></Contents>"
        )

    def multipart(self, request):
        if "uploads" in request.query:
            self.uploads[request.key] = {}
            return Reply(body=b"<Result><UploadId>1</UploadId></Result>")
        if request.key not in self.uploads:
            return Reply(404, b"NoSuchUpload")
        if request.method == "PUT":
            self.uploads[request.key][int(request.query["partNumber"])] = request.body
            return Reply(headers={"ETag": tag(request.body)})
        parts = self.uploads.pop(request.key)
        if request.method == "POST":
            self.put(request.key, b"".join(parts[number] for number in sorted(parts)))
        return Reply(body=b"<Result><ETag>whole</ETag></Result>")


def tag(data):
    return f'"{hashlib.sha256(data).hexdigest()}"'
