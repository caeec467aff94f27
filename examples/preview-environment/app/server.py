"""Lists the shop's products. SIGHUP makes it load its code again."""

import html
import os
import signal
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TITLE = "Products"
STARTED = str(time.time_ns())


def products():
    query = "select name, cents from products order by id"
    command = ["psql", os.environ["DATABASE_URL"], "--no-align", "--tuples-only", "--command", query]
    rows = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout
    return [row.split("|") for row in rows.splitlines()]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = STARTED
        if self.path != "/started":
            items = "".join(f"<li>{html.escape(name)}: {int(cents) / 100:.2f}</li>" for name, cents in products())
            body = f"<!doctype html><title>{TITLE}</title><h1>{TITLE}</h1><ul>{items}</ul>\n"
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(body.encode())


with open("/run/web.pid", "w") as file:
    file.write(str(os.getpid()))
signal.signal(signal.SIGHUP, lambda *_: os.execv(sys.executable, [sys.executable, *sys.argv]))
print("listening on 8080", flush=True)
ThreadingHTTPServer(("0.0.0.0", 8080), Handler).serve_forever()
