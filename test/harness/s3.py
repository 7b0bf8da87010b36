"""A small S3 client for tests.

It shares no code with the plugin, so what it sees in a bucket is a second opinion.
"""

import hashlib
import hmac
import http.client
import os
import ssl
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote_plus, urlencode, urlsplit
from xml.etree import ElementTree

TIMEOUT_S = 60


class S3Error(Exception):
    """The store answered with a failure."""

    def __init__(self, request: str, status: int, body: bytes) -> None:
        super().__init__(f"{request}: HTTP {status}: {body.decode(errors='replace')}")
        self.status = status


@dataclass(frozen=True)
class Reply:
    headers: dict[str, str]  # Names are in lower case.
    body: bytes

    def texts(self, path: str) -> list[str]:
        """The text of each XML element at `path`, such as "Contents/Key"."""
        in_any_namespace = "/".join("{*}" + name for name in path.split("/"))
        return [e.text or "" for e in ElementTree.fromstring(self.body).findall(in_any_namespace)]


@dataclass(frozen=True)
class Client:
    """One bucket, addressed by path."""

    endpoint: str
    bucket: str
    access_key_id: str
    secret_access_key: str
    region: str
    service: str = "s3"
    ca_bundle: str | None = None

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> "Client":
        """The bucket that with_store.py provides."""
        return cls(
            endpoint=environment["AWS_ENDPOINT_URL"],
            bucket=urlsplit(environment["CKPT_TEST_S3_URL"]).netloc,
            access_key_id=environment["AWS_ACCESS_KEY_ID"],
            secret_access_key=environment["AWS_SECRET_ACCESS_KEY"],
            region=environment["AWS_REGION"],
            ca_bundle=environment.get("AWS_CA_BUNDLE"),
        )

    def make_bucket(self) -> None:
        self.request("PUT")

    def put(self, key: str, body: bytes, headers: Mapping[str, str] | None = None) -> None:
        self.request("PUT", key, headers=headers, body=body)

    def get(self, key: str) -> bytes:
        return self.request("GET", key).body

    def head(self, key: str) -> dict[str, str] | None:
        """The object's headers, or None if it is absent."""
        try:
            return self.request("HEAD", key).headers
        except S3Error as error:
            if error.status == http.HTTPStatus.NOT_FOUND:
                return None
            raise

    def delete(self, key: str) -> None:
        self.request("DELETE", key)

    def list_keys(self, prefix: str = "") -> list[str]:
        query = {"list-type": "2", "encoding-type": "url", "prefix": prefix}
        keys: list[str] = []
        while True:
            page = self.request("GET", query=query)
            # versitygw ignores the request to encode keys.
            is_encoded = page.texts("EncodingType") == ["url"]
            keys += (unquote_plus(k) if is_encoded else k for k in page.texts("Contents/Key"))
            if page.texts("IsTruncated") != ["true"]:
                return keys
            (query["continuation-token"],) = page.texts("NextContinuationToken")

    def begin_upload(self, key: str) -> str:
        """Start a multipart upload and return its id."""
        (upload_id,) = self.request("POST", key, query={"uploads": ""}).texts("UploadId")
        return upload_id

    def list_uploads(self, key: str) -> list[str]:
        """The ids of the unfinished uploads of exactly `key`: MinIO finds none by prefix."""
        page = self.request("GET", query={"uploads": "", "prefix": key})
        uploads = zip(page.texts("Upload/Key"), page.texts("Upload/UploadId"), strict=True)
        return [upload_id for upload_key, upload_id in uploads if upload_key == key]

    def assume_role(self, policy: str) -> dict[str, str]:
        """Environment variables with temporary keys from the store's STS, limited by `policy`."""
        form = {"Action": "AssumeRole", "Version": "2011-06-15", "Policy": policy}
        reply = replace(self, bucket="", service="sts").request(
            "POST",
            headers={"content-type": "application/x-www-form-urlencoded"},
            body=urlencode(form).encode(),
        )
        fields = {
            "AWS_ACCESS_KEY_ID": "AccessKeyId",
            "AWS_SECRET_ACCESS_KEY": "SecretAccessKey",
            "AWS_SESSION_TOKEN": "SessionToken",
        }
        return {name: reply.texts(f"*/Credentials/{field}")[0] for name, field in fields.items()}

    def request(
        self,
        method: str,
        key: str = "",
        *,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        body: bytes = b"",
    ) -> Reply:
        """Send one signed request, with no retry. Any status but 2xx raises S3Error."""
        host = urlsplit(self.endpoint).netloc
        path = quote(f"/{self.bucket}/{key}" if key else f"/{self.bucket}")
        pairs = sorted((quote(k, safe=""), quote(v, safe="")) for k, v in (query or {}).items())
        query_text = "&".join(map("=".join, pairs))
        sent = {name.lower(): value for name, value in (headers or {}).items()} | {
            "host": host,
            "x-amz-content-sha256": hashlib.sha256(body).hexdigest(),
            "x-amz-date": time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()),
        }
        sent["authorization"] = self.authorization(method, path, query_text, sent)
        target = f"{path}?{query_text}" if query_text else path

        with closing(self._connect(host)) as connection:
            connection.request(method, target, body, sent)
            response = connection.getresponse()
            reply = Reply({k.lower(): v for k, v in response.getheaders()}, response.read())
        if response.status >= http.HTTPStatus.MULTIPLE_CHOICES:
            raise S3Error(f"{method} {target}", response.status, reply.body)
        return reply

    def _connect(self, host: str) -> http.client.HTTPConnection:
        if self.endpoint.startswith("http:"):
            return http.client.HTTPConnection(host, timeout=TIMEOUT_S)
        trust = ssl.create_default_context(cafile=self.ca_bundle)
        return http.client.HTTPSConnection(host, timeout=TIMEOUT_S, context=trust)

    def authorization(self, method: str, path: str, query: str, headers: dict[str, str]) -> str:
        """The header that signs all of `headers`, whose names are in lower case."""
        names = sorted(headers)
        signed_names = ";".join(names)
        header_lines = "".join(f"{name}:{' '.join(headers[name].split())}\n" for name in names)
        canonical = "\n".join(
            [method, path, query, header_lines, signed_names, headers["x-amz-content-sha256"]]
        )
        moment = headers["x-amz-date"]
        scope = f"{moment[:8]}/{self.region}/{self.service}/aws4_request"
        digest = hashlib.sha256(canonical.encode()).hexdigest()

        signature = f"AWS4{self.secret_access_key}".encode()
        for message in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{moment}\n{scope}\n{digest}"]:
            signature = hmac.digest(signature, message.encode(), "sha256")
        return (
            f"AWS4-HMAC-SHA256 Credential={self.access_key_id}/{scope}, "
            f"SignedHeaders={signed_names}, Signature={signature.hex()}"
        )
