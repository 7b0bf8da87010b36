"""storage->session_keys, which trades the storage's credentials for temporary keys."""

import time

from issuers import STORE, CloudCase, signer
from proxy import Exchange, Reply

KEYS = {"access_key_id": STORE.access_key_id, "secret_access_key": STORE.secret_access_key}
REFUSAL = b"<ErrorResponse><Error><Code>InvalidClientTokenId</Code></Error></ErrorResponse>"


class SessionKeysTest(CloudCase):
    def test_the_keys_are_those_that_sts_issued_and_expire_by_our_clock(self):
        self.skew_s = 7200
        *texts, expires_ms = self.host({}, region="eu-north-1", **KEYS)("session_keys").split("\t")
        (issued,) = self.issued
        self.assertEqual(texts, [issued.id, issued.secret, issued.token[-40:]])
        self.assertAlmostEqual(int(expires_ms) / 1000, time.time() + self.life_s, delta=600)
        self.assertEqual(self.forms, [{"Action": "GetSessionToken", "Version": "2011-06-15"}])
        self.assertEqual(signer(self.issuer.log[0]), STORE.access_key_id)
        self.assertIn("/eu-north-1/sts/", self.issuer.log[0].header("authorization"))
        self.assert_kept_secret()

    def test_the_storage_keeps_its_own_identity(self):
        host = self.host({}, **KEYS)
        host("session_keys")
        self.assertEqual(self.signed_by(host), STORE.access_key_id)

    def test_a_refusal_is_denied(self):
        self.issuer.rule = lambda exchange: exchange.answer(Reply(403, [], REFUSAL))
        message = self.host({}, **KEYS).fails("denied", "session_keys")
        self.assertRegex(message, "getting a session token.*InvalidClientTokenId")
        self.assertNotIn("role", message)

    def test_without_credentials_nothing_is_sent(self):
        self.host({}).fails("denied", "session_keys")
        self.host({}, anonymous="true").fails("invalid", "session_keys")
        self.assertEqual(self.issuer.log, [])

    def test_a_deadline_ends_the_wait(self):
        self.issuer.rule = Exchange.stall
        host = self.host({}, **KEYS)
        host.deadline_ms = 200
        host.fails("timed_out", "session_keys")
