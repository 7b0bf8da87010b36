"""The keys of Flink's own S3 file systems, as the store sees their effect."""

import base64
import json
import os
from contextlib import suppress

import jvm
from cli_case import MIB
from jvm_case import FileSystemCase
from proxy import Proxy

NO_KEYS = {"s3.access-key": None, "s3.secret-key": None}
SSE = "x-amz-server-side-encryption"


class SettingsTest(FileSystemCase):
    def upload_with(self, settings, scheme="s3"):
        """Gives the request. The store may refuse it, as it has no KMS."""
        self.configure(settings)
        self.proxy.log.clear()
        self.call("create", "out", self.url.replace("s3", scheme, 1), "OVERWRITE")
        with suppress(jvm.JavaError):
            self.call("close", "out")
        return self.proxy.log[-1]

    def signer_with(self, settings, scheme="s3"):
        signature = self.upload_with(settings, scheme).header("authorization")
        return signature and signature.split("Credential=")[1].split("/")[0]

    def test_each_spelling_of_the_keys(self):
        secret = self.bucket.secret_access_key
        for start in ("s3.", "presto.s3.", "fs.s3a.", "s3a.", f"s3.bucket.{self.bucket.bucket}."):
            for joint in "-.":
                keys = {
                    f"{start}access{joint}key": "testaccess",
                    f"{start}secret{joint}key": secret,
                }
                self.assertEqual(self.upload_with(NO_KEYS | keys).store_status, 200)

    def test_precedence(self):
        bucket = self.bucket.bucket
        ranked = ["fs.s3a.access.key", "presto.s3.access-key", "s3.access.key"]
        ranked += [f"s3.bucket.{bucket}.access-key", "ckpt.access_key_id"]
        settings = {"s3.access-key": None, "s3.bucket.other.access-key": "other"}
        settings[f"s3.bucket.{bucket}.dotted.access-key"] = "dotted"
        for rank, name in enumerate(ranked):
            settings[name] = f"key{rank}"
            self.assertEqual(self.signer_with(settings), f"key{rank}")

    def test_hadoops_keys_apply_to_s3a(self):
        settings = {"fs.s3a.create.storage.class": "REDUCED_REDUNDANCY"}
        upload = self.upload_with(settings, "s3a")
        self.assertEqual(upload.header("x-amz-storage-class"), "REDUCED_REDUNDANCY")

    def test_hadoops_keys_do_not_apply_to_s3p(self):
        settings = {"fs.s3a.acl.default": "PublicRead", "fs.s3a.aws.credentials.provider": "my.Own"}
        self.assertIsNone(self.upload_with(settings, "s3p").header("x-amz-acl"))

    def test_system_properties_give_keys(self):
        self.call("setProperties", "aws.accessKeyId=property", "aws.secretKey=secret")
        self.addCleanup(self.call, "setProperties")
        self.assertEqual(self.signer_with(NO_KEYS), "property")
        self.assertEqual(self.signer_with({}), "testaccess")

    def test_headers(self):
        key_header = f"{SSE}-aws-kms-key-id"
        for settings, expected in [
            ({"s3.sse.enabled": "true"}, {SSE: "AES256"}),
            ({"s3.sse.enabled": "false", "s3.sse.type": "KMS"}, {SSE: None}),
            ({"s3.sse.type": "none"}, {SSE: None}),
            ({"s3.server-side-encryption-algorithm": "AES256"}, {SSE: "AES256"}),
            (
                {"s3.sse.type": "sse-kms", "s3.sse.kms.key-id": "a"},
                {SSE: "aws:kms", key_header: "a"},
            ),
            (
                {"presto.s3.sse.enabled": "true", "s3.sse.type": "KMS", "s3.sse.kms-key-id": "b"},
                {SSE: "aws:kms", key_header: "b"},
            ),
            ({"s3.upload-acl-type": "BUCKET_OWNER_READ"}, {"x-amz-acl": "bucket-owner-read"}),
            ({"s3.acl.default": "BucketOwnerRead"}, {"x-amz-acl": "bucket-owner-read"}),
            ({"s3.upload-acl-type": "PRIVATE"}, {"x-amz-acl": None}),
            ({"s3.storage-class": "standard_ia"}, {"x-amz-storage-class": "STANDARD_IA"}),
            ({"s3.requester-pays.enabled": "true"}, {"x-amz-request-payer": "requester"}),
            ({"s3.session.token": "token"}, {"x-amz-security-token": "token"}),
        ]:
            with self.subTest(settings):
                request = self.upload_with(settings)
                self.assertEqual({name: request.header(name) for name in expected}, expected)

    def test_each_form_of_the_encryption_context(self):
        for text in ('a=1, b=x"y', 'a:1,b:x"y', "{a: '1', b: x\"y}"):
            settings = {"s3.sse.type": "aws:kms", "s3.sse.kms.encryption-context": text}
            context = base64.b64decode(self.upload_with(settings).header(f"{SSE}-context"))
            self.assertEqual(json.loads(context), {"a": "1", "b": 'x"y'})

    def test_region_and_a_bare_host(self):
        host = self.proxy.url.removeprefix("http://")
        settings = {"s3.endpoint": host, "s3.ssl.enabled": "false", "s3.region": "eu-north-1"}
        self.upload_with(settings)
        self.assertIn("/eu-north-1/", self.proxy.log[0].header("authorization"))

    def test_a_proxy(self):
        relay = self.enterContext(Proxy())
        settings = {"s3.proxy.host": "127.0.0.1", "s3.proxy.port": relay.server_port}
        self.configure(settings | {"s3.proxy.username": "me", "s3.proxy.password": "p@ss w"})
        self.call("exists", self.url)
        login = base64.b64encode(b"me:p@ss w").decode()
        self.assertEqual(relay.log[0].header("proxy-authorization"), f"Basic {login}")

    def test_the_jvms_proxy(self):
        relay = self.enterContext(Proxy())
        self.addCleanup(self.call, "setProperties")
        properties = ["http.proxyHost=127.0.0.1", f"http.proxyPort={relay.server_port}"]
        for direct, is_relayed in (("*.internal", True), ("*.internal|127.0.0.1", False)):
            relay.log.clear()
            self.call("setProperties", *properties, f"http.nonProxyHosts={direct}")
            self.configure({})
            self.call("exists", self.url)
            self.assertEqual(bool(relay.log), is_relayed)

    def test_a_staging_directory_is_made(self):
        self.upload_with({"s3.staging-directory": self.scratch / "new/staging"})
        self.assertTrue((self.scratch / "new/staging").is_dir())

    def test_flinks_own_limit_on_streams_stops_the_start(self):
        for name in ("fs.s3.limit.total", "fs.s3a.limit.input", "fs.s3p.limit.output"):
            with self.assertRaisesRegex(jvm.JavaError, f"Remove {name}, .* ckpt.max_connections"):
                self.configure({name: 8})
        harmless = {"fs.s3.limit.total": -1, "fs.s3.limit.input": 0, "fs.hdfs.limit.total": 8}
        self.assertEqual(self.upload_with(harmless).store_status, 200)

    def test_a_role(self):
        settings = {
            "s3.assume-role.arn": "arn:aws:iam::123456789012:role/flink",
            "s3.assume-role.session-duration": "900",
            "s3.assumed.role.sts.endpoint": self.bucket.endpoint,
        }
        request = self.upload_with(settings)
        self.assertEqual(request.store_status, 200)
        self.assertTrue(request.header("x-amz-security-token"))

    def test_stock_providers(self):
        stock = "com.amazonaws.auth.{}CredentialsProvider"
        name = "s3.aws.credentials.provider"
        self.assertIsNone(self.signer_with(NO_KEYS | {name: stock.format("AnonymousAWS")}))
        self.assertEqual(self.signer_with({name: stock.format("WebIdentityToken")}), "testaccess")

        host = self.start_host(
            AWS_ACCESS_KEY_ID="testaccess",
            AWS_SECRET_KEY=os.environ["AWS_SECRET_ACCESS_KEY"],
        )
        self.addCleanup(host.kill)
        self.configure(NO_KEYS | {name: stock.format("EnvironmentVariable")}, host)
        self.assertEqual(host.call("exists", self.url), "true")
        self.configure(NO_KEYS | {name: stock.format("InstanceProfile")}, host)
        self.assert_throws("AWS_ACCESS_KEY_ID is set", host, "exists", self.url)

    def test_what_cannot_be_honoured_is_refused_by_name_and_sends_nothing(self):
        for name, value in {
            "s3.encryption.algorithm": "SSE-C",
            "s3.server-side-encryption-algorithm": "CSE-KMS",
            "presto.s3.kms-key-id": "hunter2",
            "presto.s3.encryption-materials-provider": "my.Own",
            "s3.credentials-provider": "my.own.InstanceProfileCredentialsProvider",
            "fs.s3.aws.credentials.provider": "my.Own",
            "s3.assumed.role.policy": "hunter2",
            "s3.signer-type": "S3SignerType",
            "s3.security.credential.provider.path": "hunter2",
            "s3.path.style.access": "perhaps",
            "s3.multipart.size": "large",
            "s3.entropy.length": "0",
            "s3.entropy.key": "<key>",
        }.items():
            with self.subTest(name):
                self.configure({name: value})
                self.throws(f"^(?!.*hunter2).*cannot honour {name}", "exists", self.url)
        self.configure({"ckpt.part_sise": "8MiB"})
        self.throws("part_size", "exists", self.url)
        self.assertEqual(self.proxy.log, [])

    def test_tuning_keys_are_taken_or_warned_of(self):
        self.configure(
            {
                "s3.multipart.min-part-size": "6MB",
                "s3.max-connections": 5000,
                "s3.connect-timeout": "5m",
                "s3.socket-timeout": "0",
                "s3.connection.timeout": "200000",
                "s3.max-retry-time": "10 min",
                "s3.max-error-retries": 3,
                "s3.ssl.channel.mode": "openssl",
            }
        )
        self.call("create", "out", self.url, "OVERWRITE")
        self.call("write", "out", 7, MIB)
        self.call("close", "out")
        parts = [each for each in self.proxy.log if "partNumber" in each.query]
        sizes = {
            each.header("x-amz-decoded-content-length") or each.header("content-length")
            for each in parts
        }
        self.assertEqual(sizes, {str(6 * MIB), str(MIB)})
        warned = [self.host.events.take("log WARN Settings: ckpt ignores") for _ in range(2)]
        self.assertEqual(warned, ["s3.max-error-retries", "s3.ssl.channel.mode"])
