"""Shared by the tests of routing: hosts with their own environment, and gateways."""

import functools
import os
import re
import ssl
import subprocess
import sys
import tempfile
import unittest
import uuid
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import s3
import servers
from proxy import TIMEOUT_S, Exchange, Proxy, Reply, Request

sys.path.append(str(Path(__file__).resolve().parents[1] / "faults"))
from stage import MULTIPART, PUPPET, SMALL, Content, Host, inputs

__all__ = ["MULTIPART", "SMALL", "Content", "Gateway", "RouteCase", "certificate", "region_of"]


@functools.cache
def certificate(*names):
    """The paths of a certificate and its key."""
    return servers.make_certificate(Path(inputs.name) / uuid.uuid4().hex, *names)


def region_of(request):
    return request.header("authorization").split("/")[2]


class GatewayExchange(Exchange):
    def handle(self):
        with suppress(OSError):  # The client refused the certificate.
            if self.server.is_secure:
                self._start_tls()
            super().handle()

    def do_CONNECT(self):
        self.server.tunnels.append(Request(self.command, self.path, self.headers.items()))
        self.send_response_only(self.server.tunnel_status)
        self.end_headers()
        self.close_connection = self.server.tunnel_status != 200
        if not self.close_connection:
            self._start_tls()

    def parse_request(self):
        is_sound = super().parse_request()
        self.path = re.sub(r"^http://[^/]*", "", self.path)
        return is_sound

    def finish(self):
        super().finish()
        self.connection.close()

    def _start_tls(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.server.certificate)
        self.rfile.close()
        self.request = context.wrap_socket(self.connection, server_side=True)
        self.setup()


class Gateway(Proxy):
    """A Proxy that can also be an HTTP proxy, or speak TLS.

    It is itself the far end of each tunnel. Whichever host a client names, it connects to none but
    the suite's store.
    """

    def __init__(self, rule=Exchange.reply, names=("IP:127.0.0.1",), is_secure=False):
        self.certificate, self.is_secure = certificate(*names), is_secure
        self.tunnels, self.tunnel_status = [], 200
        super().__init__(rule)
        self.RequestHandlerClass = GatewayExchange
        self.address = self.url.removeprefix("http://")
        self.url = f"https://{self.address}" if is_secure else self.url
        self.ca_bundle = str(self.certificate[0])


class RouteCase(unittest.TestCase):
    """In its methods, keywords are plugin options.

    `variables` edits the environment, and None unsets one.
    """

    def setUp(self):
        self.stack = self.enterContext(ExitStack())
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.log = self.folder / "log"
        self.bucket = s3.Client.from_environment()
        self.prefix = uuid.uuid4().hex
        self.root = f"s3://{self.bucket.bucket}/{self.prefix}"
        self.key, self.url = f"{self.prefix}/object", f"{self.root}/object"
        self.bucket.put(self.key, b"seven b")

    def gateway(self, *arguments, **keywords):
        return self.stack.enter_context(Gateway(*arguments, **keywords))

    def config(self, text):
        """The variable that makes `text` the config file."""
        path = self.folder / uuid.uuid4().hex
        path.write_text(text)
        return {"AWS_CONFIG_FILE": str(path)}

    def host(self, variables=None, **options):
        host = Host(self.root, options, env=self._environment(variables))
        self.stack.push(host.close)
        return host

    def host_behind(self, gateway, variables=None, **options):
        """A host that uses `gateway` as its proxy.

        A canary first proves that HTTP and HTTPS both go through the gateway. So the host may name
        any endpoint, and its traffic still stays on loopback.
        """
        options |= {"proxy": gateway.url, "ca_bundle": gateway.ca_bundle}
        rule, gateway.rule = gateway.rule, lambda exchange: exchange.answer(Reply(403))
        for scheme in ("http", "https"):
            canary = self.host(**options | {"endpoint": f"{scheme}://{gateway.address}"})
            with suppress(AssertionError):
                canary("remove_object", self.url)
        self.assertEqual([each.target for each in gateway.tunnels], [gateway.address])
        self.assertTrue(gateway.log[0].header("proxy-connection"))
        gateway.rule, gateway.log[:], gateway.tunnels[:] = rule, [], []
        return self.host(variables, **options)

    def settings(self, variables=None, url=None, host=None, **options):
        """The value and source of each setting that is in force. No request is sent."""
        host = host or self.host(variables, **options)
        names = ("endpoint", "region", "proxy", "verify_tls", "clock_skew")
        answers = {name: host("setting", url or self.url, name) for name in names}
        return {name: tuple(answer.split("\t")) for name, answer in answers.items() if answer}

    def refusal(self, variables=None, **options):
        """The message with which opening fails. No request is sent, even if opening succeeds."""
        finished = subprocess.run(
            [PUPPET, self.root, *(word for pair in options.items() for word in pair)],
            env=self._environment(variables),
            input=b"",
            capture_output=True,
            timeout=TIMEOUT_S,
        )
        self.assertEqual(finished.returncode, 1, f"{variables} {options} was accepted")
        return finished.stderr.decode().removesuffix("\n")

    def assert_reaches(self, host):
        self.assertEqual(host("stat_object", self.url), "7")

    def assert_signed(self, request, *names):
        """The request's signature matches that of s3.py, and covers the headers in `names`."""
        given = request.header("authorization")
        signed = re.search("SignedHeaders=([^,]*)", given)[1].split(";")
        path, _, query = request.target.partition("?")
        signer = replace(self.bucket, region=region_of(request))
        headers = {name: request.header(name) for name in signed}
        self.assertEqual(given, signer.authorization(request.method, path, query, headers))
        self.assertLessEqual({"host", *names}, set(signed))

    def write_every_kind(self, host):
        """Write whole and multipart objects, copies and records. Gives all their keys."""
        content = Content(streams=(SMALL, MULTIPART))
        pointer = host.save(1, content)
        host.assert_restores(f"{self.root}/job", pointer, content)
        for number, key in enumerate(self.bucket.list_keys(f"{self.prefix}/job/")):
            host("copy_object", f"s3://{self.bucket.bucket}/{key}", f"{self.root}/copy-{number}")
        host("write_task", "task", "offsets")
        host.snapshot("snapshot")
        host.claim(2)
        return [key for key in self.bucket.list_keys(f"{self.prefix}/") if key != self.key]

    def _environment(self, variables):
        merged = os.environ | {"PUPPET_TRACE": str(self.log)} | (variables or {})
        return {name: value for name, value in merged.items() if value is not None}
