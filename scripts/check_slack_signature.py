"""Checks Laneway against the worked example in Slack's guide "Verifying requests from Slack".

Usage: python scripts/check_slack_signature.py FILE, a JSON object with signing_secret, timestamp, body and signature.
"""

import argparse
import json
import sys
from pathlib import Path

from laneway.channels.base import Rejected, WebhookRequest
from laneway.channels.slack.signature import verify


def accepted(vector: dict[str, str], *, age_s: int = 0) -> bool:
    headers = {"x-slack-request-timestamp": vector["timestamp"], "x-slack-signature": vector["signature"]}
    request = WebhookRequest("POST", headers, "", vector["body"].encode())
    try:
        verify(request, [vector["signing_secret"]], int(vector["timestamp"]) + age_s)
    except Rejected:
        return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    vector = json.loads(parser.parse_args().file.read_text())
    results = {
        "the example is accepted": accepted(vector),
        "a changed body is rejected": not accepted(vector | {"body": vector["body"] + "&"}),
        "another secret is rejected": not accepted(vector | {"signing_secret": "another"}),
        "a replay after 301 s is rejected": not accepted(vector, age_s=301),
    }
    for claim, holds in results.items():
        print("ok  " if holds else "FAIL", claim)
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
