"""The x86-64 wheel: alone, and in a process that has a libcurl and an OpenSSL of its own."""

import re
import sys

import servers
from cli_case import CliCase
from portable_case import UNPACKED, after_mounts, hide_libraries, output_of, wheel
from route_case import Gateway

SAVE_AND_RESTORE = """
import ckpt, sys
def save_and_restore():
    with ckpt.Job(sys.argv[1]) as job:
        job.save("source", meta={"offset": "42"}, compress=True)
        print(job.restore("parent/target").meta["offset"])
"""

# The numbers are those of CURLOPT_URL, _NOBODY and _CAINFO, and of CURL_GLOBAL_DEFAULT.
BESIDE_THE_SYSTEMS = """
import ctypes, os
system = ctypes.CDLL(None)
system.curl_easy_init.restype = ctypes.c_void_p
def request():
    easy = ctypes.c_void_p(system.curl_easy_init())
    system.curl_easy_setopt(easy, 10002, os.environb[b"AWS_ENDPOINT_URL"] + b"/own")
    system.curl_easy_setopt(easy, 44, ctypes.c_long(1))
    system.curl_easy_setopt(easy, 10065, os.environb[b"SSL_CERT_FILE"])
    print("status", system.curl_easy_perform(easy))
    system.curl_easy_cleanup(easy)

system.curl_global_init(ctypes.c_long(3))
request()
save_and_restore()
request()
system.curl_global_cleanup()
system.OPENSSL_cleanup()
save_and_restore()
"""


class WheelTest(CliCase):
    @classmethod
    def setUpClass(cls):
        output_of(sys.executable, "-m", "venv", "--without-pip", UNPACKED / "venv")
        cls.python = UNPACKED / "venv/bin/python"
        pip = servers.TOOLS / "portable-python/bin/pip"
        output_of(pip, "--python", cls.python, "install", "--no-index", wheel("x86_64"))

    def run_python(self, program, wrapper=(), **variables):
        store = self.enterContext(Gateway(is_secure=True))
        variables |= {"AWS_ENDPOINT_URL": store.url, "SSL_CERT_FILE": store.ca_bundle}
        self.write("file", 3 << 20)
        arguments = ("-I", "-c", SAVE_AND_RESTORE + program, self.s3_job)
        process = self.start(*arguments, program=self.python, wrapper=wrapper, env=variables)
        printed = self.finish(process)
        self.assert_restored()
        return printed

    def test_it_works_without_the_systems_libraries(self):
        printed = self.run_python("save_and_restore()", after_mounts(*hide_libraries()))
        self.assertEqual(printed, ("42\n", ""))

    def test_it_and_the_hosts_libcurl_and_openssl_never_meet(self):
        preloaded = "libcurl.so.4 libssl.so.3 libcrypto.so.3 libcjson.so.1 libzstd.so.1"
        output, log = self.run_python(BESIDE_THE_SYSTEMS, LD_PRELOAD=preloaded, LD_DEBUG="bindings")
        self.assertEqual(output, "status 0\n42\nstatus 0\n42\n")
        bound = re.findall(r"binding file \S*?([^/\s]+) \[\d+\] to \S*?([^/\s]+) \[", log)
        partners = {each for pair in bound if "ckpt_s3.so" in pair for each in pair}
        self.assertIn("libc.so.6", partners)
        allowed = {"ckpt_s3.so", "libc.so.6", "libm.so.6", "ld-linux-x86-64.so.2", "python"}
        self.assertLessEqual(partners, allowed)
