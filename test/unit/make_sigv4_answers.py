#!/usr/bin/env python3
"""Sign the requests below with botocore, as known answers for sigv4_test.c. It sends nothing.

    pip install botocore==1.45.10
    test/unit/make_sigv4_answers.py >test/unit/sigv4_answers.json

The output has the layout of the file that CKPT_SIGV4_VECTORS may name. The keys are made up.
"""

import json
import sys
from dataclasses import dataclass
from datetime import datetime
from unittest import mock

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.utils import percent_encode, percent_encode_sequence

ACCESS_KEY_ID, SECRET = "CKPTEXAMPLEKEY", "not/a+real=secret"
Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Case:
    method: str = "GET"
    path: str = "/job/chk-7/_metadata"
    query: Pairs = ()
    headers: Pairs = ()
    body: str = ""
    host: str = "bucket.s3.example.test"
    region: str = "us-east-1"
    service: str = "s3"
    secret: str = SECRET
    token: str | None = None
    time: str = "2025-03-09T07:05:03"


CASES = {
    "get": Case(),
    "head-of-the-bucket": Case("HEAD", "/"),
    "range-read": Case(headers=(("Range", "bytes=0-1048575"), ("If-Match", '"0a1b-2"'))),
    "conditional-put": Case(
        "PUT",
        headers=(("If-None-Match", "*"), ("x-amz-checksum-crc32c", "yZRlqg==")),
        body="offset=42",
    ),
    "begin-upload": Case("POST", query=(("uploads", ""),)),
    "upload-part": Case("PUT", query=(("uploadId", "a+b/c==.~_-"), ("partNumber", "10"))),
    "batch-delete": Case(
        "POST", "/", (("delete", ""),), body="<Delete><Object><Key>a</Key></Object></Delete>"
    ),
    "list": Case(
        path="/",
        query=(("prefix", "jobs/a b&c=é/"), ("list-type", "2"), ("delimiter", "/")),
    ),
    "query-names-that-share-a-start": Case(query=(("a-b", "1"), ("a", "2"), ("B", "3"))),
    "copy": Case("PUT", headers=(("x-amz-copy-source", "/bucket/a%20b"),)),
    "reserved-characters-in-a-key": Case(path="/a b+c=d&e:f@g,h;i$j*k'(l)!#[m]%2F~"),
    "unicode-key": Case(path="/état/状態/😀"),
    "path-is-not-normalized": Case(path="//a/./b/../c//"),
    "path-style-with-a-port": Case(path="/bucket/key", host="127.0.0.1:9000"),
    "header-case-and-order": Case(
        headers=(("X-Amz-Meta-Z", "Last"), ("x-amz-meta-a-b", "2"), ("X-AMZ-META-A", "First"))
    ),
    "blanks-in-headers": Case(headers=(("x-amz-meta-a", "  a   b\tc "), ("x-amz-meta-b", ""))),
    "repeated-header": Case(headers=(("x-amz-meta-a", "2"), ("x-amz-meta-a", "1"))),
    "session-token": Case(token="made/up+token=="),
    "secret-longer-than-an-hmac-block": Case(secret="0123456789" * 8),
    "last-second-of-a-year": Case(region="eu-central-2", time="2039-12-31T23:59:59"),
    "assume-role": Case(
        "POST",
        "/",
        headers=(("Content-Type", "application/x-www-form-urlencoded"),),
        body="Action=AssumeRole&Version=2011-06-15&RoleSessionName=ckpt",
        host="sts.example.test",
        service="sts",
        token="made/up+token==",
    ),
}


def answer(case: Case) -> dict[str, object]:
    url = f"https://{case.host}{percent_encode(case.path, safe='/~')}"
    request = AWSRequest(case.method, url, params=dict(case.query), data=case.body.encode())
    headers = (("Host", case.host), *case.headers)
    for name, value in headers:
        request.headers[name] = value  # A repeated name is added, not replaced.
    signer = S3SigV4Auth if case.service == "s3" else SigV4Auth
    credentials = Credentials(ACCESS_KEY_ID, case.secret, case.token)
    now = datetime.fromisoformat(case.time)
    with mock.patch("botocore.auth.get_current_datetime", return_value=now):
        signer(credentials, case.service, case.region).add_auth(request)

    target = case.path + (f"?{percent_encode_sequence(case.query)}" if case.query else "")
    lines = [f"{case.method} {target} HTTP/1.1", *map(":".join, headers), "", case.body]
    authorization = request.headers["Authorization"]
    return {
        "context": {
            "credentials": {
                "access_key_id": ACCESS_KEY_ID,
                "secret_access_key": case.secret,
                "token": case.token,
            },
            "region": case.region,
            "service": case.service,
            "sign_body": case.service == "s3",
            "timestamp": f"{case.time}Z",
        },
        "request": "\n".join(lines),
        "authorization": authorization,
        "signature": authorization.rpartition("=")[2],
    }


if __name__ == "__main__":
    json.dump({"cases": {name: answer(case) for name, case in CASES.items()}}, sys.stdout, indent=1)
    sys.stdout.write("\n")
