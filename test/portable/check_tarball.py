"""The x86-64 tarball, on a system that has only glibc."""

import os
import shlex
import shutil
import subprocess

from cli_case import FAILED
from portable_case import RELEASE, ROOT, BareSystemCase, output_of, tree
from route_case import Gateway, certificate

DEBIAN = "etc/ssl/certs/ca-certificates.crt"
EXTRACTED = "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"


class TarballCase(BareSystemCase):
    def setUp(self):
        super().setUp()
        self.root, prefix = self.make_system("x86_64")
        self.inside = {"program": "/ckpt", "wrapper": prefix}


class CommandTest(TarballCase):
    def test_it_loads_the_plugin_beside_it(self):
        self.assertIn("/opt/any place/lib/ckpt/ckpt_s3.so", self.ckpt("--version", **self.inside))

    def test_it_and_the_ordinary_build_restore_each_others_saves(self):
        self.write_state()
        ordinary = {
            "env": {"CKPT_PLUGIN": os.environ["CKPT_TEST_BUILD"] + "/plugin/.libs/ckpt_s3.so"}
        }
        for saver, restorer in ((self.inside, ordinary), (ordinary, self.inside)):
            for job, flags in ((self.s3_job, []), (self.file_job, ["--compress"])):
                pointer = self.ckpt("save", self.source, job, *flags, **saver)
                self.ckpt("restore", pointer, self.target, **restorer)
                self.assert_restored()
                shutil.rmtree(self.target)

    def test_a_read_only_root_needs_no_temporary_folder(self):
        self.write_state()
        self.inside["wrapper"] = self.make_system("x86_64", "ro")[1]
        self.ckpt("save", self.source, self.s3_job, **self.inside)
        self.ckpt("restore", self.s3_job, self.target, **self.inside)
        self.assert_restored()
        refusal = self.ckpt_fails(FAILED, "restore", self.s3_job, "/tmp/target", **self.inside)
        self.assertIn("Read-only", refusal)

    def test_a_host_builds_against_it_wherever_it_is(self):
        variables = os.environ | {"PKG_CONFIG_LIBDIR": str(tree("x86_64") / "lib/pkgconfig")}
        flags = shlex.split(output_of("pkg-config", "--cflags", "--libs", "ckpt", env=variables))
        lib, host = tree("x86_64") / "lib", self.scratch / "host"
        output_of("cc", ROOT / "test/packaging/host.c", *flags, f"-Wl,-rpath,{lib}", "-o", host)
        self.assertEqual(output_of(host), f"{RELEASE} {lib}/ckpt/ckpt_s3.so\n")


class CertificatesTest(TarballCase):
    def setUp(self):
        super().setUp()
        self.store = self.enterContext(Gateway(is_secure=True))
        self.stranger = certificate("DNS:else.test")[0]

    def place(self, name, authority=None):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(authority or self.store.ca_bundle, self.root / name)

    def is_trusted(self, **variables):
        listing = ("ls", self.s3_job, "-o", f"endpoint={self.store.url}")
        process = self.start(*listing, env=variables, **self.inside)
        errors = process.communicate()[1].decode()
        if process.returncode != 0:
            self.assertIn("on a system without CA certificates", errors)
        return process.returncode == 0

    def test_a_system_without_any_trusts_nothing(self):
        self.assertFalse(self.is_trusted())

    def test_debian(self):
        self.place(DEBIAN, self.stranger)
        self.assertFalse(self.is_trusted())
        self.place(DEBIAN)
        self.assertTrue(self.is_trusted())

    def test_an_authority_that_is_only_in_debians_folder(self):
        self.place(DEBIAN, self.stranger)
        self.place("etc/ssl/certs/private.pem")
        subprocess.run(["openssl", "rehash", self.root / "etc/ssl/certs"], check=True)
        self.assertTrue(self.is_trusted())

    def test_red_hat_9_and_amazon_linux(self):
        self.place(EXTRACTED)
        (self.root / "etc/pki/tls/certs").mkdir(parents=True)
        (self.root / "etc/pki/tls/certs/ca-bundle.crt").symlink_to(f"/{EXTRACTED}")
        self.assertTrue(self.is_trusted())

    def test_red_hat_without_the_old_link(self):
        self.place(EXTRACTED)
        self.assertTrue(self.is_trusted())

    def test_ssl_cert_file_replaces_the_systems_bundle(self):
        self.place("right.pem")
        self.assertTrue(self.is_trusted(SSL_CERT_FILE="/right.pem"))
        self.place(DEBIAN)
        self.place("wrong.pem", self.stranger)
        self.assertFalse(self.is_trusted(SSL_CERT_FILE="/wrong.pem"))

    def test_settings_for_the_systems_openssl_do_not_stop_it(self):
        self.place(DEBIAN)
        (self.root / "openssl.cnf").write_text(
            "openssl_conf = init\n[init]\nproviders = providers\nalg_section = algorithms\n"
            "[providers]\nlegacy = active\ndefault = active\n[active]\nactivate = 1\n"
            "[algorithms]\nrh-allow-sha1-signatures = yes\n"
        )
        self.assertTrue(self.is_trusted(OPENSSL_CONF="/openssl.cnf"))
