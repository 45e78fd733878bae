"""An HTTP server on loopback for one file."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.on_request()
        data = self.server.data
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        start, stop = (int(first), int(last) + 1) if first else (len(data) - int(last), len(data))
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {start}-{stop - 1}/{len(data)}")
        self.send_header("Content-Length", stop - start)
        self.end_headers()
        self.wfile.write(data[start:stop])

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    # A small tail, so that every read makes a request.
    options = (("tail_bytes", 64), ("merge_gap", 0))

    def __init__(self, data):
        super().__init__(("127.0.0.1", 0), Handler)
        self.data, self.on_request = data, lambda: None
        self.url = f"http://127.0.0.1:{self.server_port}/test.bfo"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
