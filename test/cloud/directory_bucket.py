"""An S3 Express directory bucket, for a Front.

The rules are those of botocore's S3 model and AWS's "Differences for directory buckets". It is
stricter than AWS in one: only the calls for which the SDKs use the usual credentials may use them.
"""

import base64
import hashlib
import re
import threading
import time
import uuid
from collections import defaultdict
from dataclasses import dataclass, replace
from urllib.parse import quote_plus, unquote_plus
from xml.etree import ElementTree

from proxy import without
from s3_front import (
    COPIES,
    SECURITY_TOKEN,
    SESSION_TOKEN,
    AccessPoint,
    Bucket,
    Keys,
    Refusal,
    document,
    elements,
    timestamp,
)

WITHOUT_SESSION = ("CreateSession", "HeadBucket", *COPIES)
READS = ("GetObject", "HeadObject", "ListObjectsV2", "ListParts", "ListMultipartUploads")
WRITES = ("PutObject", "CopyObject", "CompleteMultipartUpload")
PARTS = ("UploadPart", "UploadPartCopy")
STORAGE_CLASS = "EXPRESS_ONEZONE"
UNSUPPORTED = re.compile(
    "start-after|upload-id-marker|x-amz-(acl|grant-.*|tagging|optional-object-attributes)"
)
ETAG_ELEMENT = re.compile(rb"(?<=<ETag>)[^<]*")


def bare(etag):
    return re.sub(r'"|&quot;|&#34;', "", etag)


def denied():
    return Refusal(403, "AccessDenied", "Access Denied")


@dataclass
class Session:
    keys: Keys
    mode: str
    expiry: float


class DirectoryBucket(Bucket):
    service = "s3express"
    session_life_s = 300
    # What a CreateSession that names no mode tries, in order. AWS at first tried only ReadWrite.
    default_modes = ("ReadWrite", "ReadOnly")

    def __init__(self, name="fast--use1-az4--x-s3", region="us-east-1"):
        super().__init__(name, region)
        self.sessions = {}  # By access key.
        # MinIO's ETag and ours, by key or by upload id and part number.
        self._etags = {}
        self._locks = defaultdict(threading.Lock)

    def expire_sessions(self):
        for session in self.sessions.copy().values():
            session.expiry = 0

    def fits_path(self, host):
        return re.fullmatch(r"[\d.:]+", host)

    def authenticate(self, call, key_id):
        if call.operation in WITHOUT_SESSION:
            return super().authenticate(call, key_id)
        if not (session := self.sessions.get(key_id)):
            raise Refusal(403, "AccessDenied", "The access key is of no session on this bucket.")
        if call.headers.get(SESSION_TOKEN) != session.keys.token or SECURITY_TOKEN in call.headers:
            raise Refusal(400, "InvalidToken", "The token does not belong to the access key.")
        if time.time() >= session.expiry:
            raise Refusal(400, "ExpiredToken", "The provided token has expired.")
        if session.mode == "ReadOnly" and call.operation not in READS:
            raise denied()
        return session.keys

    def allow_as_source(self, call):
        if not call.keys.modes:
            raise denied()
        if pinned := call.headers.get("x-amz-copy-source-if-match"):
            call.headers["x-amz-copy-source-if-match"] = self._inner(call.source[1], pinned)

    def serve(self, call):
        self._check(call)
        if call.operation == "CreateSession":
            return self._create_session(call)
        if call.operation == "ListObjectsV2":
            return self._list_objects(call)
        if not call.key:
            return super().serve(call)
        is_part = call.operation in PARTS
        name = (call.query["uploadId"], int(call.query["partNumber"])) if is_part else call.key
        # An object and its ETag change together.
        with self._locks[name]:
            return self._serve_object(call, name)

    def list_uploads(self, call):
        found = self.uploads_under(call.query.get("prefix", ""))
        entries = {upload_id: entry for _, upload_id, entry in found}
        page, marker = self._page(entries, call, "key-marker", "max-uploads")
        is_truncated = str(bool(marker)).lower()
        head = elements(Bucket=self.name, NextKeyMarker=marker, IsTruncated=is_truncated)
        return document("ListMultipartUploadsResult", head + "".join(page))

    def _check(self, call):
        headers, query = call.headers, call.query
        for name, value in (headers | query).items():
            if UNSUPPORTED.fullmatch(name) and (value or name != "x-amz-tagging"):
                raise Refusal(501, "NotImplemented", f"This bucket does not support {name}.")
        if "content-md5" in headers and call.operation != "DeleteObjects":
            raise Refusal(501, "NotImplemented", "This bucket does not support Content Md5 header.")
        if headers.pop("x-amz-storage-class", STORAGE_CLASS) != STORAGE_CLASS:
            raise Refusal(400, "InvalidStorageClass", "This bucket has one storage class.")
        if not (query.get("prefix") or "/").endswith("/"):
            message = "This bucket does not support a prefix that does not end in a delimiter."
            raise Refusal(400, "InvalidRequest", message)
        if query.get("delimiter", "/") != "/":
            raise Refusal(400, "InvalidRequest", "This bucket supports no other delimiter than /.")
        if call.source:
            self._check_copy(call, *call.source)

    def _check_copy(self, call, source, key):
        if "ReadWrite" not in call.keys.modes:
            raise denied()
        if isinstance(source, AccessPoint):
            raise Refusal(400, "InvalidRequest", "This bucket does not support access points.")
        keeps_tags = call.headers.get("x-amz-tagging-directive") != "REPLACE"
        is_tagged = "x-amz-tagging-count" in (source.store.head(key) or {})
        if call.operation == "CopyObject" and keeps_tags and is_tagged:
            raise Refusal(501, "NotImplemented", "This bucket does not support Object Tags.")

    def _create_session(self, call):
        asked = call.headers.get("x-amz-create-session-mode")
        modes = [x for x in ([asked] if asked else self.default_modes) if x in call.keys.modes]
        if not modes:
            raise denied()
        keys, expiry = Keys(()), int(time.time() + self.session_life_s)
        self.sessions[keys.key_id] = Session(keys, modes[0], expiry)
        credentials = elements(
            SessionToken=keys.token,
            SecretAccessKey=keys.secret,
            AccessKeyId=keys.key_id,
            Expiration=timestamp(expiry),
        )
        return document("CreateSessionResult", f"<Credentials>{credentials}</Credentials>")

    def _outer(self, name, inner, is_new=False):
        """The ETag to show for MinIO's. Each write gets another, even of the same bytes."""
        inner = bare(inner)
        if is_new or self._etags.get(name, [None])[0] != inner:
            self._etags[name] = inner, uuid.uuid4().hex
        return f'"{self._etags[name][1]}"'

    def _inner(self, name, outer):
        inner, current = self._etags.get(name, (None, None))
        if outer == "*":
            return outer
        return f'"{inner if bare(outer) == current else "0" * 32}"'

    def _serve_object(self, call, name):
        for condition in {"if-match", "if-none-match"} & call.headers.keys():
            call.headers[condition] = self._inner(name, call.headers[condition])
        if call.operation == "CompleteMultipartUpload":
            self._translate_parts(call)
        reply = super().serve(call)
        if reply.status >= 300:
            return reply

        is_new = call.operation in WRITES + PARTS
        headers, body = without(reply.headers, "etag"), reply.body
        inner = next((value for each, value in reply.headers if each.lower() == "etag"), None)
        if call.operation in (*COPIES, "CompleteMultipartUpload"):
            outer = self._outer(name, ETAG_ELEMENT.search(body)[0].decode(), is_new)
            body = ETAG_ELEMENT.sub(outer.encode(), body)
        elif inner:
            headers.append(("ETag", self._outer(name, inner, is_new)))
        if call.operation in ("GetObject", "HeadObject"):
            headers.append(("x-amz-storage-class", STORAGE_CLASS))
        return replace(reply, headers=headers, body=body)

    def _translate_parts(self, call):
        numbers = [int(each) for each in re.findall(rb"<PartNumber>(\d+)<", call.body)]
        if numbers != list(range(1, len(numbers) + 1)):
            raise Refusal(400, "InvalidPartOrder", "Part numbers must be consecutive from 1.")
        parts = ((call.query["uploadId"], number) for number in numbers)
        call.body = ETAG_ELEMENT.sub(
            lambda etag: self._inner(next(parts), etag[0].decode()).encode(), call.body
        )
        call.headers["content-length"] = str(len(call.body))
        call.headers["x-amz-content-sha256"] = hashlib.sha256(call.body).hexdigest()

    def _page(self, entries, call, marker_name, limit_name):
        """Some of the values of `entries`, in no useful order, and the marker of the rest."""
        by_marker = {
            base64.b64encode(hashlib.sha256(name.encode()).digest()).decode(): entry
            for name, entry in entries.items()
        }
        after = call.query.get(marker_name, "")
        if not re.fullmatch(r"([A-Za-z0-9+/]{43}=)?", after):
            raise Refusal(400, "InvalidArgument", f"The {marker_name} is not one of ours.")
        rest = sorted(marker for marker in by_marker if marker > after)
        page = rest[: min(self.page_size, int(call.query.get(limit_name, 1000)))]
        return [by_marker[marker] for marker in page], page[-1] if page and page != rest else None

    def _stored_entries(self, prefix, delimiter):
        """Each entry of MinIO's listing, as its name and XML element."""
        query = {"list-type": "2", "encoding-type": "url", "prefix": prefix, "delimiter": delimiter}
        while True:
            page = ElementTree.fromstring(self.store.request("GET", query=query).body)
            for entry in page.findall("{*}Contents") + page.findall("{*}CommonPrefixes"):
                yield unquote_plus(entry.findtext("{*}Key") or entry.findtext("{*}Prefix")), entry
            if not (token := page.findtext("{*}NextContinuationToken")):
                return
            query["continuation-token"] = token

    def _list_objects(self, call):
        prefix, delimiter = call.query.get("prefix", ""), call.query.get("delimiter", "")
        encoding = call.query.get("encoding-type")
        encode = (lambda name: quote_plus(name, safe="/")) if encoding else str

        def folder(name):
            return f"<CommonPrefixes>{elements(Prefix=encode(name))}</CommonPrefixes>"

        def listed(key, entry):
            # A listing may be older than a write, so it must not replace that write's ETag.
            inner = bare(entry.findtext("{*}ETag"))
            known, outer = self._etags.setdefault(key, (inner, uuid.uuid4().hex))
            content = elements(
                Key=encode(key),
                LastModified=entry.findtext("{*}LastModified"),
                ETag=f'"{outer if known == inner else uuid.uuid4().hex}"',
                Size=entry.findtext("{*}Size"),
                StorageClass=STORAGE_CLASS,
            )
            return f"<Contents>{content}</Contents>"

        entries = {
            name: listed(name, entry) if entry.tag.endswith("Contents") else folder(name)
            for name, entry in self._stored_entries(prefix, delimiter)
        }
        for key, _, _ in self.uploads_under(prefix):
            child, slash, _ = key.removeprefix(prefix).partition("/")
            if delimiter and slash:
                entries[f"{prefix}{child}/"] = folder(f"{prefix}{child}/")
        page, marker = self._page(entries, call, "continuation-token", "max-keys")
        head = elements(
            Name=self.name,
            Prefix=encode(prefix),
            NextContinuationToken=marker,
            KeyCount=len(page),
            EncodingType=encoding,
            IsTruncated=str(bool(marker)).lower(),
        )
        return document("ListBucketResult", head + "".join(page))
