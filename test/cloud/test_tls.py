"""Which certificates the plugin trusts, and how it survives a broken TLS connection."""

import re
import signal
from pathlib import Path

from proxy import Exchange
from route_case import MULTIPART, Content, RouteCase, certificate


class TrustTest(RouteCase):
    def setUp(self):
        super().setUp()
        self.store = self.gateway(is_secure=True)
        self.stranger = str(certificate("DNS:else.test")[0])

    def assert_refuses(self, store, host):
        """Every call fails as unreachable, with no retry. None reports that nothing is there."""
        calls = [("stat_object", self.url), ("restore", self.root, self.folder), ("list",)]
        for call in [*calls, ("read_task", "task"), ("remove_object", self.url)]:
            message = host.fails("unreachable", *call)
            self.assertIn(f"TLS with {store.url} failed", message)
        self.assertEqual(store.log, [])
        self.assertNotIn("will retry", self.log.read_text())
        return message

    def test_unknown_authority_is_refused_by_default(self):
        message = self.assert_refuses(self.store, self.host(endpoint=self.store.url))
        self.assertIn("AWS_CA_BUNDLE", message)

    def test_wrong_host_name_is_refused(self):
        store = self.gateway(names=("DNS:else.test",), is_secure=True)
        self.assert_refuses(store, self.host(endpoint=store.url, ca_bundle=store.ca_bundle))

    def test_verification_can_be_turned_off(self):
        store = self.gateway(names=("DNS:else.test",), is_secure=True)
        host = self.host(endpoint=store.url, verify_tls="false")
        self.assert_reaches(host)
        self.assertEqual(self.settings(host=host)["verify_tls"][0], "false")

    def test_bundle_by_option_then_variable_then_profile(self):
        right, wrong, url = self.store.ca_bundle, self.stranger, self.store.url
        profile = self.config(f"[default]\nca_bundle = {wrong}\n")
        self.assert_refuses(self.store, self.host(profile, endpoint=url))
        self.assert_reaches(self.host(self.config(f"[default]\nca_bundle={right}"), endpoint=url))
        self.assert_reaches(self.host(profile | {"AWS_CA_BUNDLE": right}, endpoint=url))
        self.assert_reaches(self.host({"AWS_CA_BUNDLE": wrong}, endpoint=url, ca_bundle=right))

    def test_missing_bundle_is_named_before_any_request(self):
        path = str(self.folder / "missing.pem")
        message = self.refusal({"AWS_CA_BUNDLE": path}, endpoint=self.store.url)
        self.assertIn(f"AWS_CA_BUNDLE: cannot read the CA bundle {path}", message)

    def test_bundle_without_certificates_is_named_and_not_retried(self):
        path = self.folder / "bundle.pem"
        path.write_text("not a certificate")
        host = self.host(endpoint=self.store.url, ca_bundle=path)
        self.assertIn(str(path), self.assert_refuses(self.store, host))

    def test_plain_server_behind_an_https_url_is_not_an_empty_store(self):
        host = self.host(endpoint=self.bucket.endpoint.replace("http:", "https:"))
        host.deadline_ms = 500
        host.fails(("unreachable", "timed_out"), "stat_object", self.url)


class ResetTest(RouteCase):
    def test_host_outlives_resets_with_sigpipe_at_its_default(self):
        lives = [None] * 3

        def reset_midway(exchange):
            if exchange.is_state("PUT") and lives:
                lives.pop()
                exchange.rfile.read(1000)
            else:
                Exchange.reply(exchange)

        store = self.gateway(reset_midway, is_secure=True)
        host = self.host(endpoint=store.url, ca_bundle=store.ca_bundle, max_connections=1)
        content = Content(streams=(MULTIPART,))
        host.assert_restores(f"{self.root}/job", host.save(1, content), content)
        self.assertEqual(lives, [])

        status = Path(f"/proc/{host.process.pid}/status").read_text()
        for field in ("SigIgn", "SigCgt", "SigBlk"):
            mask = int(re.search(rf"{field}:\s*(\w+)", status)[1], 16)
            self.assertFalse(mask >> (signal.SIGPIPE - 1) & 1, field)

        # The host will write its TLS close_notify to a connection that has been reset.
        def reset_afterwards(exchange):
            exchange.reply()
            exchange._is_answered = False

        store.rule = reset_afterwards
        self.assert_reaches(host)
        host.close(None)
