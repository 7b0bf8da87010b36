"""Which identity a file system has, with Flink's own manager of delegation tokens."""

import uuid

import jvm
from jvm_case import FileSystemCase
from proxy import Reply
from token_issuer import PREFIX, TokenIssuer, signer, token_settings

TOKEN_PROVIDER = "org.apache.flink.fs.s3.common.token.DynamicTemporaryAWSCredentialsProvider"
NO_KEYS = {"s3.access-key": None, "s3.secret-key": None}
ROLE = "arn:aws:iam::123456789012:role/flink"


class TokensTest(FileSystemCase):
    def setUp(self):
        super().setUp()
        self.sts = self.enterContext(TokenIssuer())

    def obtain(self, settings, host=None):
        (host or self.host).call("obtainTokens", *jvm.assignments(self.sts.settings | settings))

    def identity(self, scheme="s3", host=None):
        (host or self.host).call("exists", self.url.replace("s3", scheme, 1))
        return self.sts.lineage(signer(self.proxy.log[-1]))

    def start_afresh(self, settings):
        """With an option of its own, a file system shares no cached keys with an earlier one."""
        self.configure(settings | {"ckpt.role_session_name": uuid.uuid4().hex})

    def test_before_and_after_the_first_token(self):
        host = self.start_host()
        self.addCleanup(host.kill)
        self.configure(NO_KEYS | {"s3.credentials-provider": TOKEN_PROVIDER}, host)
        self.assert_throws("may use only a delegation token", host, "exists", self.url)

        self.configure({}, host)
        incomplete = token_settings("s3-presto", "alice") | {f"{PREFIX}.s3-presto.region": None}
        disabled = token_settings("s3-native", "bob") | {f"{PREFIX}.s3-native.enabled": "false"}
        self.obtain(incomplete | disabled, host)
        self.assertIn("s3-presto", host.events.take("log WARN TokenProvider: ckpt gets no token"))
        self.assertEqual(self.identity(host=host), "testaccess")

        self.obtain(token_settings("s3-hadoop", "carol"), host)
        self.assertEqual(self.identity(host=host), "GetSessionToken carol")
        self.assertEqual(self.identity("s3p", host), "testaccess")

    def test_each_scheme_has_the_identity_of_its_stock_plugin(self):
        self.start_afresh({})
        self.obtain(token_settings("s3-native", "alice") | token_settings("s3-presto", "bob"))
        self.assertEqual(self.identity("s3p"), "GetSessionToken bob")
        self.host.events.take(f"log WARN Identity: s3p://{self.bucket.bucket} uses the delegation")
        self.throws("cannot tell.*s3-presto.access-key.*s3-native.access-key", "exists", self.url)

    def test_services_with_one_access_key_agree(self):
        self.start_afresh({})
        self.obtain(token_settings("s3-hadoop", "alice") | token_settings("s3-native", "alice"))
        self.assertEqual(self.identity(), "GetSessionToken alice")
        self.assertEqual(len(self.sts.grants), 1)

    def test_ckpts_own_keys_outrank_all_others(self):
        keys = self.scratch / "keys"
        keys.write_text('{"access_key_id": "filed", "secret_access_key": "secret"}')
        keys.chmod(0o600)
        self.start_afresh(NO_KEYS | {"ckpt.config_file": keys})
        self.obtain(token_settings("s3-hadoop", "alice") | token_settings("s3-ckpt", "bob"))
        self.assertEqual([self.identity(), self.identity("s3p")], ["GetSessionToken bob"] * 2)

    def test_a_role_is_assumed_with_the_token_except_hadoops(self):
        self.obtain(token_settings("s3-native", "alice"))
        self.start_afresh(self.sts.settings | {"s3.assume-role.arn": ROLE})
        self.assertEqual(self.identity(), "AssumeRole GetSessionToken alice")

        self.obtain(token_settings("s3-hadoop", "bob"))
        self.start_afresh(self.sts.settings | {"fs.s3a.assumed.role.arn": ROLE})
        self.assertEqual(self.identity(), "GetSessionToken bob")

    def test_a_bucket_with_its_own_provider_keeps_its_keys(self):
        self.obtain(token_settings("s3-hadoop", "alice"))
        name = f"fs.s3a.bucket.{self.bucket.bucket}.aws.credentials.provider"
        self.start_afresh({name: "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"})
        self.assertEqual(self.identity(), "testaccess")

    def test_stock_settings_are_refused_while_ckpts_provider_is_off(self):
        self.configure(token_settings("s3-hadoop", "a") | {f"{PREFIX}.s3-ckpt.enabled": "false"})
        self.throws("cannot honour .*s3-hadoop.access-key", "exists", self.url)

    def test_a_refusal_names_the_settings_and_no_secret(self):
        refusal = b"<ErrorResponse><Error><Code>InvalidClientTokenId</Code></Error></ErrorResponse>"
        self.sts.rule = lambda exchange: exchange.answer(Reply(403, [], refusal))
        with self.assertRaisesRegex(jvm.JavaError, "^(?!.*lasting).*s3-hadoop.*InvalidClientToken"):
            self.obtain(token_settings("s3-hadoop", "alice"))
