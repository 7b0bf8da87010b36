"""Java's trust store, against stores that speak TLS."""

import json
import re
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

import jvm
from jvm_case import FileSystemCase

sys.path.append(str(Path(__file__).resolve().parents[1] / "cloud"))
from route_case import Gateway

PROPERTY = "javax.net.ssl.trustStore"
PASSWORD = "changeit"


def certificates(pem):
    found = re.findall("-----BEGIN CERTIFICATE-----([^-]+)", pem)
    return {"".join(each.split()) for each in found}


class TrustTest(FileSystemCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.known = cls.enterClassContext(Gateway(is_secure=True))
        names = ("IP:127.0.0.1", "DNS:other.test")
        cls.other = cls.enterClassContext(Gateway(names=names, is_secure=True))
        cls.stores = {kind: cls.make_store(kind) for kind in ("JKS", "PKCS12", "JCEKS")}

    @classmethod
    def make_store(cls, kind):
        path = cls.folder / kind
        command = ["keytool", *(f"-J{flag}" for flag in jvm.QUICK_START), "-importcert"]
        command += ["-noprompt", "-file", cls.known.ca_bundle, "-storetype", kind]
        command += ["-keystore", path, "-storepass", PASSWORD]
        subprocess.run(command, check=True, capture_output=True)
        return path

    def name_store(self, kind, password=PASSWORD, host=None):
        # Java remembers a store by its path, whatever the password.
        path = shutil.copy(self.stores[kind], self.scratch / f"{kind}-{len(password or '')}")
        properties = {PROPERTY: path, f"{PROPERTY}Type": kind}
        properties[f"{PROPERTY}Password"] = password
        (host or self.host).call("setProperties", *jvm.assignments(properties))
        self.addCleanup(self.call, "setProperties")

    def reaches(self, store, settings=None, host=None):
        self.configure({"s3.endpoint": store.url} | (settings or {}), host)
        try:
            return (host or self.host).call("exists", self.url) == "false"
        except jvm.JavaError as error:
            if f"TLS with {store.url} failed" not in str(error):
                raise
            return False

    def trusted_by(self, host):
        """All that is in the bundles which the jar has made."""
        files = Path(f"/proc/{host.call('pid')}/fd").iterdir()
        bundles = [each for each in files if "ckpt-authorities" in str(each.resolve())]
        return certificates("".join(each.read_text() for each in bundles))

    def test_a_named_store_of_each_type_is_all_that_is_trusted(self):
        self.assertFalse(self.reaches(self.known))
        for kind in self.stores:
            with self.subTest(kind):
                self.name_store(kind)
                self.assertTrue(self.reaches(self.known))
                self.assertFalse(self.reaches(self.other))

    def test_ca_bundle_overrides_it(self):
        self.name_store("JKS")
        settings = {"ckpt.ca_bundle": self.other.ca_bundle}
        self.assertTrue(self.reaches(self.other, settings))
        self.assertFalse(self.reaches(self.known, settings))

    def test_a_bundle_in_the_config_file_overrides_it(self):
        self.name_store("JKS")
        (self.scratch / "options").write_text(json.dumps({"ca_bundle": self.other.ca_bundle}))
        self.assertTrue(self.reaches(self.other, {"ckpt.config_file": self.scratch / "options"}))

    def test_a_store_that_does_not_open_is_refused_unless_the_endpoint_is_plain(self):
        for password in ("hunter2", None):
            self.name_store("PKCS12", password)
            self.configure({"s3.endpoint": self.known.url})
            self.throws(f"^(?!.*hunter2).*check {PROPERTY}, its password", "exists", self.url)
        self.assertTrue(self.reaches(self.proxy))

    def java_home_with(self, name):
        """Links to the installed Java, except for one store in lib/security."""
        real, home = Path(shutil.which("java")).resolve().parents[1], self.scratch / name
        (home / "lib/security").mkdir(parents=True)
        shutil.copy(self.stores["JKS"], home / "lib/security" / name)
        for folder in (".", "lib", "lib/security"):
            for each in (real / folder).iterdir():
                if not (home / folder / each.name).exists():
                    (home / folder / each.name).symlink_to(each)
        return home

    def test_the_default_stores_add_to_the_systems_authorities(self):
        system = certificates(Path(ssl.get_default_verify_paths().cafile).read_text())
        own = certificates(Path(self.known.ca_bundle).read_text())
        for name in ("cacerts", "jssecacerts"):
            with self.subTest(name):
                host = self.start_host(JAVA_TOOL_OPTIONS=f"-Djava.home={self.java_home_with(name)}")
                self.addCleanup(host.kill)
                self.assertTrue(self.reaches(self.known, host=host))
                self.assertFalse(self.reaches(self.other, host=host))
                self.assertLessEqual(system | own, self.trusted_by(host))

    def test_the_default_stores_add_to_ssl_cert_file(self):
        option = f"-Djava.home={self.java_home_with('cacerts')}"
        host = self.start_host(JAVA_TOOL_OPTIONS=option, SSL_CERT_FILE=self.other.ca_bundle)
        self.addCleanup(host.kill)
        self.assertTrue(self.reaches(self.known, host=host))
        self.assertTrue(self.reaches(self.other, host=host))
