"""Calls the broker's HTTP side with urllib."""
import base64
import json
import urllib.error
import urllib.parse
import urllib.request

from harness import PATIENCE_S


def segment(name):
    return "=" + urllib.parse.quote(name, safe="")


class Client:
    def __init__(self, broker, user=None, password="secret", tls=None):
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{broker.http_port}"
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                                  urllib.request.HTTPSHandler(context=tls))
        self.headers = {}
        if user is not None:
            pair = base64.b64encode(f"{user}:{password}".encode()).decode()
            self.headers["Authorization"] = "Basic " + pair

    def send(self, route, body=None, headers=(), **options):
        """For a route such as "GET /health". Returns the status, the headers and the body."""
        method, path = route.split(" ")
        query = "?" + urllib.parse.urlencode(options, doseq=True) if options else ""
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        request = urllib.request.Request(self.url + path + query, data,
                                         {**self.headers, **dict(headers)}, method=method)
        try:
            reply = self.opener.open(request, timeout=PATIENCE_S)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return reply.status, reply.headers, reply.read()

    def status(self, route, *arguments, **options):
        return self.send(route.replace(" ", " /api", 1), *arguments, **options)[0]

    def __call__(self, route, *arguments, **options):
        """For a route under /api, which must succeed. Returns its JSON, or None after a 204."""
        status, _, body = self.send(route.replace(" ", " /api", 1), *arguments, **options)
        assert status in (200, 204), body
        return json.loads(body) if status == 200 else None

    def leases(self):
        return self("GET /overview")["http_leases"]


def bare_request(route, *headers):
    return "\r\n".join([f"{route} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode()
