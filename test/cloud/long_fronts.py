"""boto3 works against the stand-ins for AWS's buckets, and they refuse what AWS would."""

import base64
import hashlib
import io
import os
import subprocess
import sys
import unittest
from dataclasses import replace

import servers
from directory_bucket import DirectoryBucket
from proxy import MIB
from s3_front import (
    OUTSIDER,
    READER,
    SECURITY_TOKEN,
    SESSION_TOKEN,
    WRITER,
    AccessPoint,
    Bucket,
    Front,
)
from test_endpoints import DUAL_STACK, FIPS, SPECIAL_HOSTS, bucket_named

PYTHON = servers.TOOLS / "boto3/bin/python"
if not PYTHON.exists():
    raise unittest.SkipTest("boto3 is missing: see ci/setup")
WHERE = "import sysconfig; print(sysconfig.get_path('purelib'))"
sys.path.insert(0, subprocess.check_output([PYTHON, "-c", WHERE], text=True).strip())
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

import boto3  # noqa: E402
from boto3.s3.transfer import TransferConfig  # noqa: E402
from botocore.config import Config  # noqa: E402
from botocore.endpoint_provider import EndpointProvider  # noqa: E402
from botocore.exceptions import ClientError  # noqa: E402
from botocore.loaders import Loader  # noqa: E402

ODD_KEY = "a b+c:é/%41&<x>"


class BotoCase(unittest.TestCase):
    def serve(self, bucket, *others):
        self.bucket, self.plain, self.name = bucket, Bucket("plain"), bucket.name
        names = [f"DNS:{each.label}.localhost" for each in (bucket, *others)]
        front = Front(bucket, self.plain, *others, names=("DNS:localhost", *names))
        self.front = self.enterContext(front)
        self.s3 = self.client()

    def client(self, keys=WRITER, scheme="http", host="localhost", region="us-east-1", **s3):
        proxies = {"http": self.front.url, "https": self.front.url}
        client = boto3.client(
            "s3",
            region,
            endpoint_url=f"{scheme}://{host}:{self.front.server_port}",
            verify=self.front.ca_bundle,
            aws_access_key_id=keys.key_id,
            aws_secret_access_key=keys.secret,
            aws_session_token=keys.token,
            config=Config(proxies=proxies, retries={"total_max_attempts": 1}, s3=s3),
        )
        self.addCleanup(client.close)
        return client

    def tampering(self, event, change):
        """A client that has `change` edit each request for an object."""
        client = self.client()
        for operation in ("PutObject", "CopyObject"):
            client.meta.events.register(
                f"{event}.s3.{operation}", lambda request, **_: change(request) and None
            )
        return client

    def put(self, key, body=b"x", **arguments):
        return self.s3.put_object(Bucket=self.name, Key=key, Body=body, **arguments)["ETag"]

    def get(self, key, **arguments):
        return self.s3.get_object(**{"Bucket": self.name, "Key": key} | arguments)["Body"].read()

    def begin(self, key):
        upload = self.s3.create_multipart_upload(Bucket=self.name, Key=key)
        return {"Bucket": self.name, "Key": key, "UploadId": upload["UploadId"]}

    def listed(self, **arguments):
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=self.name, **arguments)
        return list(filter(None, pages.search("[Contents[].Key, CommonPrefixes[].Prefix][]")))

    def assert_refused(self, code, method, **arguments):
        with self.assertRaises(ClientError) as caught:
            method(**{"Bucket": self.name} | arguments)
        self.assertEqual(caught.exception.response["Error"]["Code"], code)


class AnyBucket:
    def test_objects(self):
        # Over TLS, boto3 sends its checksum in a trailer.
        for scheme in ("http", "https"):
            self.s3 = self.client(scheme=scheme)
            etag = self.put(ODD_KEY, b"abcdef", IfNoneMatch="*", Metadata={"note": "kept"})
            self.assertEqual(self.get(ODD_KEY, Range="bytes=1-2", IfMatch=etag), b"bc")
            head = self.s3.head_object(Bucket=self.name, Key=ODD_KEY)
            self.assertEqual((head["ETag"], head["Metadata"]), (etag, {"note": "kept"}))
            (entry,) = self.s3.list_objects_v2(Bucket=self.name)["Contents"]
            self.assertEqual((entry["Key"], entry["ETag"], entry["Size"]), (ODD_KEY, etag, 6))
            self.s3.delete_object(Bucket=self.name, Key=ODD_KEY)
        self.put("a")
        self.put("b")
        self.s3.delete_objects(Bucket=self.name, Delete={"Objects": [{"Key": "a"}, {"Key": "b"}]})
        self.assertEqual((self.listed(), self.front.refusals), ([], []))

    def test_conditions(self):
        stale = self.put("key", b"first")
        self.put("key", b"second", IfMatch=stale)
        for condition in ({"IfNoneMatch": "*"}, {"IfMatch": stale}):
            self.assert_refused("PreconditionFailed", self.s3.put_object, Key="key", **condition)
        self.assert_refused("PreconditionFailed", self.s3.get_object, Key="key", IfMatch=stale)
        self.assertEqual(self.get("key"), b"second")

    def test_uploads_and_copies_whole_and_in_parts(self):
        config = TransferConfig(5 * MIB, multipart_chunksize=5 * MIB)
        for size in (10, 5 * MIB + 10):
            data = os.urandom(size)
            self.s3.upload_fileobj(io.BytesIO(data), self.name, ODD_KEY, Config=config)
            source = {"Bucket": self.name, "Key": ODD_KEY}
            for number, bucket in enumerate((self.name, "plain", self.name)):
                self.s3.copy(source, bucket, f"copy-{number}", Config=config)
                source = {"Bucket": bucket, "Key": f"copy-{number}"}
            self.assertTrue(self.get("copy-2") == data)
        self.assertEqual(len(self.front.calls_of("CopyObject")), 3)
        self.assertEqual(len(self.front.calls_of("UploadPartCopy")), 6)
        self.assertEqual((self.bucket.uploads, self.front.refusals), ({}, []))

    def test_wrong_secret(self):
        client = self.client(replace(WRITER, secret="wrong"))
        self.assert_refused("SignatureDoesNotMatch", client.put_object, Key="key")

    def test_request_changed_after_signing(self):
        for code, change in (
            ("SignatureDoesNotMatch", lambda each: setattr(each, "url", f"{each.url}2")),
            ("AccessDenied", lambda each: each.headers.update({"x-amz-meta-late": "1"})),
            ("XAmzContentSHA256Mismatch", lambda each: setattr(each, "body", b"y")),
        ):
            client = self.tampering("before-send", change)
            self.assert_refused(code, client.put_object, Key="key", Body=b"x")
        self.assertEqual(self.listed(), [])

    def test_wrong_service_or_region(self):
        for scope in ({"signing_name": "s3-outposts"}, {"region": "eu-west-3"}):
            client = self.client()
            client.meta.events.register_last(
                "before-call.s3.CopyObject",
                lambda context, scope=scope, **_: context["signing"].update(scope),
            )
            # Or boto3 would sign again, for the region that the refusal names.
            client.meta.events.register(
                "before-call.s3.CopyObject",
                lambda context, **_: context["s3_redirect"].update(redirected=True),
            )
            copy = {"Key": "copy", "CopySource": "plain/key"}
            self.assert_refused("AuthorizationHeaderMalformed", client.copy_object, **copy)


class DirectoryBucketTest(AnyBucket, BotoCase):
    def setUp(self):
        self.serve(DirectoryBucket(), DirectoryBucket("other--use1-az4--x-s3"), AccessPoint("door"))

    def test_one_session_serves_all_but_copies(self):
        self.put("key")
        self.get("key")
        self.s3.copy_object(Bucket=self.name, Key="copy", CopySource=f"{self.name}/key")
        (session,) = self.bucket.sessions.values()
        signers = [call.keys for call in self.front.calls]
        self.assertEqual(signers, [WRITER, session.keys, session.keys, WRITER])

    def test_name_goes_in_the_path_of_a_numeric_endpoint_only(self):
        self.client(host="127.0.0.1").put_object(Bucket=self.name, Key="key")
        self.assertEqual(self.front.calls[-1].path, f"/{self.name}/key")
        url = f"http://localhost:{self.front.server_port}/{self.name}/key"
        client = self.tampering("before-sign", lambda request: setattr(request, "url", url))
        self.assert_refused("NoSuchBucket", client.put_object, Key="key")

    def test_usual_credentials_do_not_serve_for_objects(self):
        client = self.client(disable_s3_express_session_auth=True)
        self.assert_refused("AccessDenied", client.put_object, Key="key")

    def test_keys_of_a_session_are_not_usual_credentials(self):
        self.put("key")
        (session,) = self.bucket.sessions.values()
        client = self.client(session.keys, disable_s3_express_session_auth=True)
        self.assert_refused("InvalidToken", client.put_object, Key="key")
        copy = {"Key": "copy", "CopySource": f"{self.name}/key"}
        self.assert_refused("InvalidAccessKeyId", client.copy_object, **copy)

    def test_session_serves_one_bucket_and_takes_no_other_token(self):
        def to_other_bucket(request):
            request.url = request.url.replace("fast--", "other--")

        for code, change in (
            ("AccessDenied", to_other_bucket),
            ("InvalidToken", lambda request: request.headers.add_header(SESSION_TOKEN, "wrong")),
        ):
            self.assert_refused(code, self.tampering("before-sign", change).put_object, Key="key")

    def test_session_expires_and_boto3_renews_it_before(self):
        self.bucket.session_life_s = 30
        self.put("key")
        self.assertGreater(len(self.bucket.sessions), 1)
        self.bucket.session_life_s = 300
        self.put("key")
        self.bucket.expire_sessions()
        self.assert_refused("ExpiredToken", self.s3.put_object, Key="key")

    def test_reader(self):
        self.put("key")
        self.s3 = self.client(READER)
        self.assertEqual((self.get("key"), self.listed()), (b"x", ["key"]))
        for method in (self.s3.put_object, self.s3.delete_object, self.s3.create_multipart_upload):
            self.assert_refused("AccessDenied", method, Key="key")
        source = f"{self.name}/key"
        self.assert_refused("AccessDenied", self.s3.copy_object, Key="copy", CopySource=source)
        self.s3.copy_object(Bucket="plain", Key="copy", CopySource=source)
        self.assert_refused("AccessDenied", self.s3.create_session, SessionMode="ReadWrite")

        self.bucket.default_modes = ("ReadWrite",)
        self.assert_refused("AccessDenied", self.s3.create_session)
        self.s3.create_session(Bucket=self.name, SessionMode="ReadOnly")

    def test_outsider(self):
        self.put("key")
        client = self.client(OUTSIDER)
        self.assert_refused("AccessDenied", client.get_object, Key="key")
        copy = {"Bucket": "plain", "Key": "copy", "CopySource": f"{self.name}/key"}
        self.assert_refused("AccessDenied", client.copy_object, **copy)

    def test_listing_is_unsorted_and_shows_the_folder_of_an_upload(self):
        self.bucket.page_size = 3
        keys = [f"job/{number}" for number in range(8)]
        for key in keys:
            self.put(key)
        upload = self.begin("job/unfinished/state")
        self.assertCountEqual(self.listed(Prefix="job/"), keys)
        self.assertNotEqual(self.listed(Prefix="job/"), keys)
        self.assertCountEqual(self.listed(Prefix="job/", Delimiter="/"), [*keys, "job/unfinished/"])
        self.s3.abort_multipart_upload(**upload)
        self.assertCountEqual(self.listed(Prefix="job/", Delimiter="/"), keys)

    def test_uploads_are_paged_by_an_opaque_marker(self):
        ids = [self.begin(f"job/{number // 2}")["UploadId"] for number in range(5)]
        found, arguments = [], {"Bucket": self.name, "Prefix": "job/", "MaxUploads": 2}
        for is_truncated in (True, True, False):
            page = self.s3.list_multipart_uploads(**arguments)
            self.assertEqual(page["IsTruncated"], is_truncated)
            self.assertNotIn("NextUploadIdMarker", page)
            found += [each["UploadId"] for each in page["Uploads"]]
            arguments["KeyMarker"] = page.get("NextKeyMarker")
        self.assertCountEqual(found, ids)

    def test_refused_listings(self):
        objects, uploads = self.s3.list_objects_v2, self.s3.list_multipart_uploads
        for code, method, arguments in (
            ("InvalidRequest", objects, {"Prefix": "job"}),
            ("InvalidRequest", objects, {"Delimiter": "-"}),
            ("NotImplemented", objects, {"StartAfter": "job/"}),
            ("NotImplemented", objects, {"OptionalObjectAttributes": ["RestoreStatus"]}),
            ("InvalidRequest", uploads, {"Prefix": "job/state"}),
            ("InvalidArgument", uploads, {"KeyMarker": "job/state"}),
            ("NotImplemented", uploads, {"UploadIdMarker": "1"}),
        ):
            self.assert_refused(code, method, **arguments)

    def test_refused_uploads(self):
        md5 = base64.b64encode(hashlib.md5(b"").digest()).decode()
        for code, method, arguments in (
            ("NotImplemented", self.s3.put_object, {"ContentMD5": md5}),
            ("NotImplemented", self.s3.put_object, {"ACL": "private"}),
            ("NotImplemented", self.s3.put_object, {"Tagging": "a=b"}),
            ("InvalidStorageClass", self.s3.put_object, {"StorageClass": "STANDARD"}),
            ("NotImplemented", self.s3.create_multipart_upload, {"ACL": "private"}),
        ):
            self.assert_refused(code, method, Key="key", **arguments)
        part = self.begin("key") | {"PartNumber": 1, "ContentMD5": md5}
        self.assert_refused("NotImplemented", self.s3.upload_part, **part)

    def test_etags_are_opaque(self):
        md5 = f'"{hashlib.md5(b"x").hexdigest()}"'
        self.assertEqual(len({md5, self.put("key"), self.put("key")}), 3)
        self.assert_refused("PreconditionFailed", self.s3.get_object, Key="key", IfMatch=md5)

    def test_parts_are_consecutive_and_the_last_upload_of_each_counts(self):
        upload = self.begin("key")

        def send(number):
            etag = self.s3.upload_part(**upload, PartNumber=number, Body=b"x")["ETag"]
            return {"MultipartUpload": {"Parts": [{"PartNumber": number, "ETag": etag}]}}

        replaced, first, second = send(1), send(1), send(2)
        complete = self.s3.complete_multipart_upload
        self.assert_refused("InvalidPartOrder", complete, **upload, **second)
        self.assert_refused("InvalidPart", complete, **upload, **replaced)
        self.assertEqual(self.get("key", IfMatch=complete(**upload, **first)["ETag"]), b"x")

    def test_copies_take_neither_tags_nor_access_points(self):
        door = self.front.buckets[-1].name
        self.s3.put_object(Bucket="plain", Key="key", Tagging="a=b")
        self.s3.put_object(Bucket=door, Key="key")
        copy = self.s3.copy_object
        self.assert_refused("NotImplemented", copy, Key="copy", CopySource="plain/key")
        copy(Bucket=self.name, Key="copy", CopySource="plain/key", TaggingDirective="REPLACE")
        self.assert_refused("InvalidRequest", copy, Key="copy", CopySource=f"{door}/object/key")


class AccessPointTest(AnyBucket, BotoCase):
    def setUp(self):
        self.serve(AccessPoint("door"), AccessPoint("far", "eu-west-1"))
        self.far = self.front.buckets[-1].name

    def test_region_is_that_of_the_arn(self):
        self.s3.put_object(Bucket=self.far, Key="key")
        (call,) = self.front.calls
        self.assertIn("/eu-west-1/s3/", call.headers["authorization"])
        self.assertEqual((call.path, call.headers[SECURITY_TOKEN]), ("/key", WRITER.token))

    def test_uploads_are_listed_in_order(self):
        keys = [self.begin(f"job/{number // 2}")["Key"] for number in range(5)]
        self.bucket.page_size = 3
        pages = self.s3.get_paginator("list_multipart_uploads").paginate(Bucket=self.name)
        self.assertEqual(list(pages.search("Uploads[].Key")), keys)

    def test_refused_sources(self):
        self.put("key")
        self.s3.put_object(Bucket=self.far, Key="key")
        for code, source in (
            ("InvalidArgument", f"{self.name}/key"),
            ("InvalidArgument", f"/{self.name}/object/key"),
            ("InvalidRequest", f"{self.far}/object/key"),
        ):
            self.assert_refused(code, self.s3.copy_object, Key="copy", CopySource=source)
        name, unencoded = "x-amz-copy-source", f"{self.name}/object/key"
        client = self.tampering("before-sign", lambda x: x.headers.replace_header(name, unencoded))
        self.assert_refused("InvalidArgument", client.copy_object, Key="copy", CopySource=unencoded)


class HostsTest(unittest.TestCase):
    def test_hosts_that_the_plugin_must_use_are_those_of_botocore(self):
        """This only evaluates the rules, and sends no request."""
        rules = Loader().load_service_model("s3", "endpoint-rule-set-1")
        provider = EndpointProvider(rules, Loader().load_data("partitions"))
        for name, region, variables, domain in SPECIAL_HOSTS:
            bucket = bucket_named(name, region)
            endpoint = provider.resolve_endpoint(
                Bucket=name,
                Region=region,
                UseFIPS=FIPS.items() <= variables.items(),
                UseDualStack=DUAL_STACK.items() <= variables.items(),
            )
            (scheme,) = endpoint.properties["authSchemes"]
            self.assertEqual(
                (endpoint.url, scheme["signingName"], scheme["signingRegion"]),
                (f"https://{bucket.label}.{domain}", bucket.service, bucket.region),
            )
