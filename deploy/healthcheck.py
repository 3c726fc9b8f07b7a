"""The image's health check: does the event loop of ingress (9464) or of a worker (9465) answer?

It does not ask about Redis, whose outage no restart of this container would cure.
"""

import contextlib
import sys
from http.client import HTTPConnection

for port in sys.argv[1:] or (9464, 9465):
    with contextlib.suppress(OSError):
        connection = HTTPConnection("127.0.0.1", int(port), timeout=8)
        connection.request("GET", "/healthz")
        sys.exit(connection.getresponse().status != 200)
sys.exit("No answer on the metrics port.")
