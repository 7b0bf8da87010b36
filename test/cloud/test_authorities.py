"""The system's certificate authorities: all are trusted, and their bundle is parsed once."""

import shutil
import subprocess
import threading

from proxy import TIMEOUT_S
from route_case import PUPPET, SMALL, Content, RouteCase, certificate

CONNECTIONS = 16


class SystemAuthoritiesTest(RouteCase):
    def setUp(self):
        super().setUp()
        self.store = self.gateway(is_secure=True)
        self.stranger = certificate("DNS:else.test")[0]
        (self.folder / "folder").mkdir()
        (self.folder / "opens").touch()

    def host_trusting(self, bundle=None, folder=None, variables=None, **options):
        if bundle:
            shutil.copy(bundle, self.folder / "bundle")
        if folder:
            shutil.copy(folder, self.folder / "folder/authority.pem")
            subprocess.run(["openssl", "rehash", self.folder / "folder"], check=True)
        library = PUPPET.parent / ".libs/authorities.so"
        variables = {"LD_PRELOAD": library, "AUTHORITIES": self.folder} | (variables or {})
        usual = {"endpoint": self.store.url, "hedge": "false", "io_threads": 1}
        return self.host(variables, **usual | options)

    def opens_of_the_bundle_in_a_save(self, host):
        together = threading.Barrier(CONNECTIONS, timeout=TIMEOUT_S)

        def rule(exchange):
            if exchange.is_state("PUT"):
                together.wait()
            exchange.reply()

        self.store.rule = rule
        host.save(1, Content(streams=(SMALL,) * CONNECTIONS))
        return (self.folder / "opens").stat().st_size

    def test_bundle_is_parsed_once_for_all_connections_of_a_loop(self):
        host = self.host_trusting(bundle=self.store.ca_bundle, folder=self.stranger)
        self.assertEqual(self.opens_of_the_bundle_in_a_save(host), 1)

    def test_authority_that_is_only_in_the_folder_is_trusted(self):
        host = self.host_trusting(bundle=self.stranger, folder=self.store.ca_bundle)
        self.assertEqual(self.opens_of_the_bundle_in_a_save(host), 1)

    def test_machine_without_a_bundle_trusts_its_folder(self):
        self.assert_reaches(self.host_trusting(folder=self.store.ca_bundle))

    def test_authority_in_neither_is_refused(self):
        host = self.host_trusting(bundle=self.stranger, folder=self.stranger)
        self.assertIn("AWS_CA_BUNDLE", host.fails("unreachable", "stat_object", self.url))
        self.assertEqual(self.store.log, [])

    def test_named_bundle_replaces_the_systems(self):
        right = self.store.ca_bundle
        host = self.host_trusting(bundle=right, folder=right, ca_bundle=self.stranger)
        host.fails("unreachable", "stat_object", self.url)

    def test_ssl_cert_file_replaces_the_systems_bundle(self):
        right = self.store.ca_bundle
        self.assert_reaches(self.host_trusting(variables={"SSL_CERT_FILE": right}))
        host = self.host_trusting(bundle=right, variables={"SSL_CERT_FILE": self.stranger})
        host.fails("unreachable", "stat_object", self.url)

    def test_ssl_cert_dir_replaces_the_systems_folder(self):
        named = self.folder / "named"
        named.mkdir()
        variables = {"SSL_CERT_DIR": f"/absent:{named}"}
        host = self.host_trusting(self.stranger, self.store.ca_bundle, variables)
        host.fails("unreachable", "stat_object", self.url)
        (self.folder / "folder").rename(named)
        self.assert_reaches(self.host_trusting(variables=variables))

    def test_empty_variables_count_as_unset(self):
        variables = {"SSL_CERT_FILE": "", "SSL_CERT_DIR": ""}
        self.assert_reaches(self.host_trusting(self.store.ca_bundle, variables=variables))

    def test_missing_ssl_cert_file_is_named(self):
        host = self.host_trusting(variables={"SSL_CERT_FILE": "/absent/ca.pem"})
        self.assertIn("/absent/ca.pem", host.fails("unreachable", "stat_object", self.url))

    def test_named_bundle_outranks_ssl_cert_file(self):
        variables = {"SSL_CERT_FILE": self.store.ca_bundle, "AWS_CA_BUNDLE": self.stranger}
        self.host_trusting(variables=variables).fails("unreachable", "stat_object", self.url)
