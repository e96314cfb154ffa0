"""A web server on loopback that a test scripts, for HTTP and for the clouds' own clients."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(answer):
    """Gives the URL. `answer(request)` returns a status, headers and bytes or an iterator of them.

    A header of None is left out. The connection closes after each answer.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = answer(self)
            if isinstance(body, bytes):
                headers, body = {"Content-Length": len(body), **headers}, [body]
            self.send_response(status)
            for name, value in {"Connection": "close", **headers}.items():
                if value is not None:
                    self.send_header(name, str(value))
            self.end_headers()
            for part in body if self.command != "HEAD" else ():
                self.wfile.write(part)

        do_HEAD = do_POST = do_PUT = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *request: None  # a reader of the first bytes hangs up
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


def ranged(request, content, headers=()):
    """The answer of a server that honours ranges."""
    if not (asked := request.headers.get("Range")):
        return 200, {"Content-Length": len(content), **dict(headers)}, content
    first, last = asked.removeprefix("bytes=").split("-")
    part = content[int(first) : int(last or len(content)) + 1]
    told = f"bytes {first}-{int(first) + len(part) - 1}/{len(content)}"
    return 206, {"Content-Length": len(part), "Content-Range": told, **dict(headers)}, part
