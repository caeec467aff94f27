"""A guest book. GET lists its entries, and POST adds one."""

import html
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import redis

from database import query

cache = redis.Redis(os.environ["CACHE_HOST"])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        entries = "".join(f"<li>{html.escape(text)}</li>" for (text,) in query("select text from entries order by id"))
        page = f"<!doctype html><h1>{html.escape(os.environ['TITLE'])}</h1><ul>{entries}</ul><p>Visit {cache.incr('visits')}</p>\n"
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(page.encode())

    def do_POST(self):
        query("insert into entries (text) values (%s)", self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.do_GET()


ThreadingHTTPServer(("0.0.0.0", 8000), Handler).serve_forever()
