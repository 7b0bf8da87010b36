"""Stand-ins for STS, a container's agent and the instance metadata service, and a case around them.

What they hand out comes from MinIO's own STS, so the store checks every signature and token. MinIO
gives no less than 15 minutes, so the proxy in front of it enforces the shorter lives told here.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
import unittest
import uuid
from dataclasses import dataclass
from datetime import datetime, timezone
from email.utils import formatdate
from pathlib import Path
from urllib.parse import parse_qsl

import s3
import servers
from proxy import TIMEOUT_S, Exchange, Proxy, Reply, error_reply

sys.path.append(str(Path(__file__).resolve().parents[1] / "faults"))
import stage

ROLE = "arn:aws:iam::123456789012:role/writer"
ROLES_PATH = "/latest/meta-data/iam/security-credentials/"
ALLOW_ALL = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Action": "s3:*", "Resource": "arn:aws:s3:::*"}],
}
STORE = s3.Client.from_environment()


@dataclass(frozen=True)
class Keys:
    id: str
    secret: str
    token: str
    expires_s: float

    def fields(self, token_name="SessionToken", skew_s=0):
        expiry = datetime.fromtimestamp(self.expires_s + skew_s, timezone.utc)
        return {
            "AccessKeyId": self.id,
            "SecretAccessKey": self.secret,
            token_name: self.token,
            "Expiration": expiry.isoformat().replace("+00:00", "Z"),
        }


def signer(request):
    """The access key id in a request's signature, or None."""
    found = re.search(r"Credential=([^/]+)/", request.header("authorization") or "")
    return found and found[1]


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError("the expected event never came")
        time.sleep(0.01)


class CloudCase(unittest.TestCase):
    """A test case whose hosts have no credentials except those that the test gives them."""

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.root = f"s3://{STORE.bucket}/{uuid.uuid4().hex}"
        self.trace = self.file("trace", "")
        self.life_s = 3600
        self.skew_s = 0  # How far the issuers' clock is ahead.
        self.issued = []
        self.forms = []  # The forms sent to STS.
        self.expired = []  # Requests signed with expired credentials.
        self.instance_token = uuid.uuid4().hex
        self.store = self.serve(self.as_store)
        self.issuer = self.serve(self.as_issuer)

    def serve(self, rule):
        server = Proxy(rule)
        self.addCleanup(server.stop)
        return server

    def file(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.folder / uuid.uuid4().hex
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
        return str(path)

    def issue(self):
        texts = STORE.assume_role(json.dumps(ALLOW_ALL)).values()
        self.issued.append(keys := Keys(*texts, time.time() + self.life_s))
        return keys

    def as_store(self, exchange):
        key_id = signer(exchange.entry)
        if any(keys.id == key_id and keys.expires_s < time.time() for keys in self.issued):
            self.expired.append(exchange.entry)
            exchange.answer(error_reply(400, "ExpiredToken"))
        else:
            Exchange.reply(exchange)

    def as_issuer(self, exchange):
        asks_instance = exchange.path.startswith("/latest/")
        play = self._as_sts if exchange.command == "POST" else self._as_agent
        status, text = (self._as_instance if asks_instance else play)(exchange)
        date = formatdate(time.time() + self.skew_s, usegmt=True)
        exchange.answer(Reply(status, [("Date", date)], text.encode()))

    def _as_sts(self, exchange):
        form = dict(parse_qsl(exchange.read_body().decode()))
        self.forms.append(form)
        fields = self.issue().fields(skew_s=self.skew_s)
        members = "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())
        action = form["Action"]
        result = f"<{action}Result><Credentials>{members}</Credentials></{action}Result>"
        return 200, f"<{action}Response>{result}</{action}Response>"

    def _as_agent(self, _):
        return 200, json.dumps(self.issue().fields("Token", self.skew_s))

    def _as_instance(self, exchange):
        header = exchange.entry.header
        if (exchange.command, exchange.path) == ("PUT", "/latest/api/token"):
            has_life = header("x-aws-ec2-metadata-token-ttl-seconds")
            return (200, self.instance_token) if has_life else (400, "")
        if header("x-aws-ec2-metadata-token") != self.instance_token:
            return 401, ""
        if exchange.path == f"{ROLES_PATH}writer":
            return self._as_agent(exchange)
        texts = {ROLES_PATH: "writer\n", "/latest/meta-data/placement/region": "eu-north-1"}
        return (200, texts[exchange.path]) if exchange.path in texts else (404, "")

    def web_identity(self, token="first-token"):
        return {"AWS_WEB_IDENTITY_TOKEN_FILE": self.file("token", token), "AWS_ROLE_ARN": ROLE}

    def container(self):
        return {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.issuer.url}/v1/credentials"}

    def instance(self):
        return {"AWS_EC2_METADATA_DISABLED": "false"}

    def profiles(self, config="", credentials=""):
        return {
            "AWS_CONFIG_FILE": self.file("config", config),
            "AWS_SHARED_CREDENTIALS_FILE": self.file("credentials", credentials),
        }

    def environment(self, variables):
        """A host's environment. No variable can redirect the store, STS or the metadata service."""
        usual = {"AWS_REGION": STORE.region, "PUPPET_TRACE": self.trace, "HOME": str(self.folder)}
        stand_ins = {
            "AWS_ENDPOINT_URL_S3": self.store.url,
            "AWS_ENDPOINT_URL_STS": self.issuer.url,
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.issuer.url,
        }
        return servers.isolated_environment() | usual | variables | stand_ins

    def host(self, variables, **options):
        """Start a host with no controlling terminal, as a service would run."""
        host = stage.Host(
            self.root, options, env=self.environment(variables), start_new_session=True
        )
        self.addCleanup(host.close, None)
        return host

    def setting(self, host, name="credentials"):
        """A setting's value and source. This sends no request."""
        return tuple(host("setting", self.root, name).split("\t"))

    def signed_by(self, host):
        """The id of the keys with which the store accepts the host's next request."""
        host("list")
        return signer(self.store.log[-1])

    def assert_fails(self, host, status, *words):
        message = host.fails(status, "list")
        for word in words:
            self.assertIn(word, message)
        self.assert_kept_secret(message)

    def assert_does_not_open(self, variables, *words, **options):
        """Opening must fail.

        The host gets no input, so it sends no request even if it does open.
        """
        host = stage.Host(
            self.root, options, env=self.environment(variables), stderr=subprocess.PIPE
        )
        message = host.process.communicate()[1].decode()
        self.assertEqual(host.process.returncode, 1, message)
        for word in words:
            self.assertIn(word, message)
        self.assert_kept_secret(message)
        return message

    def assert_kept_secret(self, message="", *more):
        told = message + Path(self.trace).read_text()
        issued = [text for keys in self.issued for text in (keys.secret, keys.token[-40:])]
        for secret in [STORE.secret_access_key, self.instance_token, *issued, *more]:
            self.assertNotIn(secret, told)
