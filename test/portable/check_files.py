"""What the files hold, and what their native code asks of a system."""

import re
import tarfile
import unittest
import zipfile

from portable_case import ARCHITECTURES, OUTPUT, RELEASE, ROOT, UNPACKED, output_of, tree, wheel

JARS = [OUTPUT / f"ckpt-{engine}.jar" for engine in ("flink", "samza")]
MACHINES = {"x86_64": "X86-64", "aarch64": "AArch64"}
EXPORTS = {
    "ckpt_s3.so": "ckpt_plugin_v1",
    "ckpt_jni.so": r"Java_ckpt_\w+",
    "libckpt.so": r"ckpt_\w+",
    # A program holds copies of the C library's variables that it uses.
    "ckpt": r"\w+@GLIBC_[\d.]+",
}
PACKAGES = ("cjson", "curl", "expat", "libisal", "libzstd", "openssl")


def native_files(architecture):
    yield from (tree(architecture) / each for each in ("bin/ckpt", "lib/libckpt.so"))
    yield tree(architecture) / "lib/ckpt/ckpt_s3.so"
    in_jar = [f"ckpt/binding/linux-{architecture}/ckpt_{each}.so" for each in ("jni", "s3")]
    in_wheel = ["ckpt/lib/libckpt.so", "ckpt/lib/ckpt/ckpt_s3.so"]
    for path, names in {**dict.fromkeys(JARS, in_jar), wheel(architecture): in_wheel}.items():
        with zipfile.ZipFile(path) as archive:
            for name in names:
                yield UNPACKED / archive.extract(name, UNPACKED / path.name)


NATIVE = [(each, path) for each in ARCHITECTURES for path in native_files(each)]


class NativeTest(unittest.TestCase):
    def test_each_needs_only_glibc_2_34(self):
        for architecture, path in NATIVE:
            with self.subTest(path):
                facts = output_of("readelf", "--wide", "--file-header", "-d", "-V", path)
                self.assertIn(MACHINES[architecture], facts)
                for needed in re.findall(r"NEEDED.*\[(.*)\]", facts):
                    self.assertRegex(needed, r"^(lib[cm]\.so\.6|ld-linux-.*|libckpt\.so\.1)$")
                versions = re.findall(r"Name: GLIBC_(\S+)", facts)
                self.assertLessEqual(max(int(each.split(".")[1]) for each in versions), 34)
                run_paths = re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", facts)
                self.assertEqual(run_paths, ["$ORIGIN/../lib"] * (path.name == "ckpt"))

    def test_none_exports_a_librarys_symbol(self):
        for _, path in NATIVE:
            with self.subTest(path):
                symbols = output_of("nm", "--dynamic", "--defined-only", "-j", path).split()
                others = [each for each in symbols if not re.fullmatch(EXPORTS[path.name], each)]
                self.assertEqual(others, [])

    def test_each_is_hardened(self):
        for _, path in NATIVE:
            with self.subTest(path):
                facts = output_of("readelf", "--wide", "--segments", "-d", "--dyn-syms", path)
                self.assertRegex(facts, r"GNU_STACK .* RW ")
                for sign in ("GNU_RELRO", "BIND_NOW", "__stack_chk_fail"):
                    self.assertIn(sign, facts)
                self.assertNotIn("TEXTREL", facts)

    def test_libcurl_speaks_only_http(self):
        for architecture in ARCHITECTURES:
            module = ROOT / f".tools/portable-libraries-{architecture}/lib/pkgconfig/libcurl.pc"
            protocols = output_of("pkg-config", "--variable=supported_protocols", module)
            self.assertEqual(protocols.strip('"\n'), "HTTP HTTPS")


class ContentsTest(unittest.TestCase):
    def test_every_file_has_its_checksum(self):
        checked = output_of("sha256sum", "--check", "--strict", "SHA256SUMS", cwd=OUTPUT)
        files = {str(each.relative_to(OUTPUT)) for each in OUTPUT.rglob("*") if each.is_file()}
        self.assertEqual(set(re.findall("(.*): OK", checked)), files - {"SHA256SUMS"})

    def test_every_archive_has_the_licences_and_versions(self):
        versions = (OUTPUT / "VERSIONS.txt").read_text()
        self.assertEqual(tuple(re.findall(r"^(\w+) \d\S+$", versions, re.M)), PACKAGES)
        wanted = {f"{name}.txt" for name in (*PACKAGES, "ckpt", "VERSIONS")}
        for path in OUTPUT.glob("ckpt-*"):
            is_tar = path.suffix == ".gz"
            with self.subTest(path.name), (tarfile.open if is_tar else zipfile.ZipFile)(path) as it:
                names = it.getnames() if is_tar else it.namelist()
                self.assertLessEqual(wanted, {each.split("/licenses/")[-1] for each in names})

    def test_the_tarball_has_the_headers_manual_and_completion(self):
        names = [f"include/ckpt/{each}.h" for each in ("host", "job", "plugin")]
        names += ["share/man/man1/ckpt.1", "share/bash-completion/completions/ckpt"]
        for architecture in ARCHITECTURES:
            missing = [name for name in names if not (tree(architecture) / name).is_file()]
            self.assertEqual(missing, [])
            module = tree(architecture) / "lib/pkgconfig/ckpt.pc"
            self.assertEqual(output_of("pkg-config", "--modversion", module).strip(), RELEASE)
