"""Lesson 17's storage: an HTTP server on this machine, which waits before each answer."""

import pickle
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server:
    """Serves these files, by name, from a process of its own until this object is deleted.

    Example: `Server({"a.txt": b"text"}, delay=0.01).address + "/a.txt"`.
    """

    def __init__(self, files: Mapping[str, bytes], delay: float) -> None:
        command, pipe = [sys.executable, "-m", __name__], subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        assert self.process.stdin and self.process.stdout
        pickle.dump((dict(files), delay), self.process.stdin)
        self.process.stdin.flush()
        self.address = f"http://127.0.0.1:{int(self.process.stdout.readline())}"

    def __del__(self) -> None:
        self.process.kill()


def _serve(files: Mapping[str, bytes], delay: float) -> None:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            time.sleep(delay)  # the simulated latency
            if (body := files.get(self.path[1:])) is None:
                return self.send_error(404)
            if part := [int(n) for n in re.findall(r"\d+", self.headers.get("Range", ""))]:
                body = body[part[0] : part[1] + 1]
            self.send_response_only(206 if part else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    ThreadingHTTPServer.request_queue_size = 128  # the default of 5 would refuse 32 threads
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()  # which ends when the notebook's kernel does


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # keep running when a cell is interrupted
    _serve(*pickle.load(sys.stdin.buffer))
