"""Plays the kinds of bucket that MinIO lacks, on loopback.

A Front checks each request's address and signature, lets the bucket apply its own rules, and has
MinIO keep the bytes. long_fronts.py checks it with boto3.
"""

import base64
import calendar
import hashlib
import re
import time
import uuid
from contextlib import closing
from dataclasses import dataclass, field, replace
from http.client import HTTPConnection
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from xml.sax.saxutils import escape

import s3
from proxy import TIMEOUT_S, Reply, Request, ask_store
from route_case import Gateway

ACCOUNT = "123456789012"
AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=([^/]+)/\d{8}/([^/]+)/([^/]+)/aws4_request, ?"
    r"SignedHeaders=([^,]+), ?Signature=([0-9a-f]{64})"
)
SECURITY_TOKEN, SESSION_TOKEN = "x-amz-security-token", "x-amz-s3session-token"
COPIES = ("CopyObject", "UploadPartCopy")
# By the method, whether there is a key, and the parameter or header that tells them apart.
OPERATIONS = (
    ("GET", False, {"session"}, "CreateSession"),
    ("GET", False, {"uploads"}, "ListMultipartUploads"),
    ("GET", False, {"list-type"}, "ListObjectsV2"),
    ("POST", False, {"delete"}, "DeleteObjects"),
    ("HEAD", False, set(), "HeadBucket"),
    ("GET", True, {"uploadId"}, "ListParts"),
    ("GET", True, set(), "GetObject"),
    ("HEAD", True, set(), "HeadObject"),
    ("PUT", True, {"uploadId", "x-amz-copy-source"}, "UploadPartCopy"),
    ("PUT", True, {"uploadId"}, "UploadPart"),
    ("PUT", True, {"x-amz-copy-source"}, "CopyObject"),
    ("PUT", True, set(), "PutObject"),
    ("POST", True, {"uploads"}, "CreateMultipartUpload"),
    ("POST", True, {"uploadId"}, "CompleteMultipartUpload"),
    ("DELETE", True, {"uploadId"}, "AbortMultipartUpload"),
    ("DELETE", True, set(), "DeleteObject"),
)


def elements(**children):
    """XML for each child that is not None."""
    pairs = ((name, value) for name, value in children.items() if value is not None)
    return "".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in pairs)


def document(root, content, status=200):
    namespace = ' xmlns="http://s3.amazonaws.com/doc/2006-03-01/"' * (root != "Error")
    text = f'<?xml version="1.0" encoding="UTF-8"?>\n<{root}{namespace}>{content}</{root}>'
    headers = [("Content-Type", "application/xml"), ("x-amz-request-id", "0")]
    return Reply(status, headers, text.encode())


def timestamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def canonical_query(query):
    pairs = sorted((quote(name, safe=""), quote(value, safe="")) for name, value in query.items())
    return "&".join(map("=".join, pairs))


class Refusal(Exception):
    def __init__(self, status, code, message, **details):
        super().__init__(f"{code}: {message}")
        self.reply = document("Error", elements(Code=code, Message=message, **details), status)


@dataclass(frozen=True)
class Keys:
    modes: tuple[str, ...]  # Of the sessions that they may open on a directory bucket.
    key_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    secret: str = field(default_factory=lambda: uuid.uuid4().hex)
    token: str = field(default_factory=lambda: f"{uuid.uuid4().hex}+/=")

    @property
    def environment(self):
        return {
            "AWS_ACCESS_KEY_ID": self.key_id,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_SESSION_TOKEN": self.token,
        }


WRITER, READER, OUTSIDER = Keys(("ReadWrite", "ReadOnly")), Keys(("ReadOnly",)), Keys(())


@dataclass
class Call:
    """A request, as a bucket sees it."""

    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]  # Names are in lower case.
    body: bytes = field(repr=False)
    bucket: "Bucket | None" = None
    key: str = ""
    operation: str = ""
    keys: Keys | None = None
    source: "tuple[Bucket, str] | None" = None


class Bucket:
    """An ordinary bucket. `store` is the bucket on MinIO that holds its objects."""

    service = "s3"
    page_size = 1000

    def __init__(self, name, region="us-east-1"):
        self.name, self.region, self.url = name, region, f"s3://{name}"
        self.label = name  # What goes before the endpoint's host.
        self.source_prefix = f"/?{re.escape(name)}/"  # What goes before the key of a copy's source.
        self.store = replace(s3.Client.from_environment(), bucket=uuid.uuid4().hex)
        self.store.make_bucket()
        # The key and start of each, by id. MinIO cannot list them by prefix.
        self.uploads = {}

    def fits_path(self, host):
        return True

    def authenticate(self, call, key_id):
        """The keys with which `call` must be signed."""
        keys = next((each for each in (WRITER, READER, OUTSIDER) if each.key_id == key_id), None)
        if not keys:
            raise Refusal(403, "InvalidAccessKeyId", "There is no such access key.")
        if call.headers.get(SECURITY_TOKEN) != keys.token or SESSION_TOKEN in call.headers:
            raise Refusal(400, "InvalidToken", "The token does not belong to the access key.")
        return keys

    def allow_as_source(self, call):
        if call.bucket.region != self.region and isinstance(call.bucket, AccessPoint):
            raise Refusal(400, "InvalidRequest", "An access point cannot copy between regions.")

    def serve(self, call):
        if call.operation == "CreateSession":
            raise Refusal(405, "MethodNotAllowed", "Only directory buckets have sessions.")
        if call.operation == "ListMultipartUploads":
            return self.list_uploads(call)
        reply = self.ask_store(call)
        if reply.status < 300 and call.operation == "CreateMultipartUpload":
            (upload_id,) = s3.Reply({}, reply.body).texts("UploadId")
            self.uploads[upload_id] = (call.key, time.time())
        elif reply.status < 300 and call.operation.endswith("MultipartUpload"):
            self.uploads.pop(call.query["uploadId"], None)
        return reply

    def uploads_under(self, prefix):
        """The key, id and XML of each."""
        for upload_id, (key, start) in self.uploads.copy().items():
            if key.startswith(prefix):
                entry = elements(Key=key, UploadId=upload_id, Initiated=timestamp(start))
                yield key, upload_id, f"<Upload>{entry}</Upload>"

    def list_uploads(self, call):
        after = call.query.get("key-marker", ""), call.query.get("upload-id-marker", "\x7f")
        rest = sorted(x for x in self.uploads_under(call.query.get("prefix", "")) if x[:2] > after)
        page = rest[: min(self.page_size, int(call.query.get("max-uploads", 1000)))]
        head = elements(Bucket=self.name, IsTruncated=str(page != rest).lower())
        if page:
            head += elements(NextKeyMarker=page[-1][0], NextUploadIdMarker=page[-1][1])
        return document("ListMultipartUploadsResult", head + "".join(x[2] for x in page))

    def ask_store(self, call):
        address = urlsplit(self.store.endpoint).netloc
        ours = ("authorization", "expect", "proxy-connection", SECURITY_TOKEN, SESSION_TOKEN)
        headers = {name: value for name, value in call.headers.items() if name not in ours}
        headers["host"] = address
        if call.source:
            source, key = call.source
            headers["x-amz-copy-source"] = quote(f"/{source.store.bucket}/{key}")
        if call.operation == "DeleteObjects" and "content-md5" not in headers:
            if not any(name.startswith("x-amz-checksum-") for name in headers):
                raise Refusal(400, "InvalidRequest", "A batch delete needs a checksum.")
            # AWS takes any checksum here, but MinIO only this one.
            headers["content-md5"] = base64.b64encode(hashlib.md5(call.body).digest()).decode()
        path, query = quote(f"/{self.store.bucket}/{call.key}"), canonical_query(call.query)
        signed = {name: headers[name] for name in headers if name.startswith(("host", "x-amz-"))}
        headers["authorization"] = self.store.authorization(call.method, path, query, signed)
        request = Request(call.method, f"{path}?{query}".removesuffix("?"), list(headers.items()))
        with closing(HTTPConnection(address, timeout=TIMEOUT_S)) as connection:
            response = ask_store(connection, request, [call.body])
            return Reply(response.status, response.getheaders(), response.read())


class AccessPoint(Bucket):
    def __init__(self, name, region="us-east-1", partition="aws"):
        super().__init__(f"arn:{partition}:s3:{region}:{ACCOUNT}:accesspoint/{name}", region)
        self.label = f"{name}-{ACCOUNT}"
        self.source_prefix = f"{re.escape(self.name)}/object/"

    def fits_path(self, host):
        return False

    def allow_as_source(self, call):
        if call.bucket.region != self.region:
            raise Refusal(400, "InvalidRequest", "An access point cannot copy between regions.")


class Front(Gateway):
    """Serves `buckets` as an endpoint, and as a proxy for any host that starts with one's label.

    `calls` has every request, and `refusals` what was wrong with those that broke a rule. `before`
    is given each call that is properly signed, and may hold it or raise a Refusal.
    """

    def __init__(self, *buckets, names=("IP:127.0.0.1",)):
        self.buckets, self.calls, self.refusals = buckets, [], []
        self.before = lambda call: None
        super().__init__(self._answer, names)
        # Not every resolver knows the names under localhost, so they go through the proxy.
        self.by_name = {
            "AWS_ENDPOINT_URL": f"http://localhost:{self.server_port}",
            "http_proxy": self.url,
            "https_proxy": self.url,
        }

    def calls_of(self, *operations):
        return [call for call in self.calls if call.operation in operations]

    def _answer(self, exchange):
        path, _, query = exchange.path.partition("?")
        call = Call(
            exchange.command,
            unquote(path),
            dict(parse_qsl(query, keep_blank_values=True)),
            {name.lower(): value for name, value in exchange.entry.headers},
            exchange.read_body(),
        )
        self.calls.append(call)
        try:
            self._route(call)
            self._verify(call)
            self._find_source(call)
            self.before(call)
            reply = call.bucket.serve(call)
        except Refusal as refusal:
            self.refusals.append(f"{call.operation}: {refusal}")
            reply = refusal.reply
        call.body = b""
        exchange.answer(reply)

    def _route(self, call):
        host = call.headers["host"]
        _, first, rest = [*call.path.split("/", 2), ""][:3]
        by_host = [(x, call.path[1:]) for x in self.buckets if host.startswith(f"{x.label}.")]
        by_path = [(x, rest) for x in self.buckets if x.name == first and x.fits_path(host)]
        if not by_host + by_path:
            raise Refusal(404, "NoSuchBucket", "The specified bucket does not exist")
        call.bucket, call.key = (by_host + by_path)[0]
        for method, has_key, marks, operation in OPERATIONS:
            is_marked = marks <= {*call.query, *call.headers}
            if (method, has_key) == (call.method, bool(call.key)) and is_marked:
                call.operation = operation
                return
        raise Refusal(501, "NotImplemented", "There is no such operation here.")

    def _verify(self, call):
        bucket, headers = call.bucket, call.headers
        if not (parts := AUTHORIZATION.fullmatch(headers.get("authorization", ""))):
            raise Refusal(403, "AccessDenied", "The request is not signed.")
        key_id, region, service, names, signature = parts.groups()
        if service != bucket.service:
            message = f"Incorrect service '{service}'. This endpoint belongs to '{bucket.service}'."
            raise Refusal(400, "AuthorizationHeaderMalformed", message)
        if region != bucket.region:
            message = f"The region '{region}' is wrong; expecting '{bucket.region}'"
            raise Refusal(400, "AuthorizationHeaderMalformed", message, Region=bucket.region)
        signed = {name: headers.get(name, "") for name in names.split(";")}
        if any(name.startswith(("host", "x-amz-")) for name in headers.keys() - signed):
            raise Refusal(403, "AccessDenied", "The request has headers that are not signed.")

        call.keys = bucket.authenticate(call, key_id)
        signer = s3.Client("", "", key_id, call.keys.secret, region, service)
        path, query = quote(call.path), canonical_query(call.query)
        if not signer.authorization(call.method, path, query, signed).endswith(signature):
            raise Refusal(403, "SignatureDoesNotMatch", "The signature is not the one expected.")
        signed_at = calendar.timegm(time.strptime(headers["x-amz-date"], "%Y%m%dT%H%M%SZ"))
        if abs(signed_at - time.time()) > 15 * 60:
            raise Refusal(403, "RequestTimeTooSkewed", "The request's time is too far from ours.")
        digest = headers["x-amz-content-sha256"]
        if "UNSIGNED" not in digest and digest != hashlib.sha256(call.body).hexdigest():
            raise Refusal(400, "XAmzContentSHA256Mismatch", "The body is not the one signed.")

    def _find_source(self, call):
        if call.operation not in COPIES:
            return
        source = call.headers["x-amz-copy-source"]
        if not re.fullmatch(r"[\w.~/%-]+", source, re.ASCII):
            raise Refusal(400, "InvalidArgument", "The copy's source is not percent-encoded.")
        for bucket in self.buckets:
            if found := re.fullmatch(f"{bucket.source_prefix}(.+)", unquote(source), re.DOTALL):
                call.source = bucket, found[1]
                bucket.allow_as_source(call)
                return
        raise Refusal(400, "InvalidArgument", "The copy's source names no bucket.")
