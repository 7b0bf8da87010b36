"""Compares ckpt with botocore, on which the AWS CLI is built.

CKPT_TEST_SEEDS=FIRST:END chooses other seeds, to search further or to replay one.
"""

import json
import os
import re
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qsl

import servers
import setups
from identity_center import (
    START_URL,
    WITH_SESSION,
    WITHOUT_SESSION,
    SsoCase,
    from_now,
    json_reply,
    token_file,
)
from issuers import STORE, signer, stage
from proxy import TIMEOUT_S, Reply
from route_case import region_of

SEEDS = range(*map(int, os.environ.get("CKPT_TEST_SEEDS", "0:300").split(":")))
PROCESS = """#!/bin/sh
printf '{"Version": 1, "AccessKeyId": "process.%s", "SecretAccessKey": "s"}' \\
    "$(printf '%s_' "$@" | tr -c 'a-z0-9_' .)"
"""


class BotocoreCase(SsoCase):
    def setUp(self):
        super().setUp()
        command = [servers.TOOLS / "boto3/bin/python", Path(__file__).with_name("botocore_peer.py")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.peer = self.enterContext(subprocess.Popen(command, env=self.environment({}), **pipes))

    def environment(self, variables):
        everything_else = {"AWS_ENDPOINT_URL": self.issuer.url, "AWS_EC2_METADATA_DISABLED": "true"}
        return super().environment(variables) | everything_else

    def ask_botocore(self, variables, profile=None):
        question = {"environment": self.environment(variables), "profile": profile}
        print(json.dumps(question), file=self.peer.stdin, flush=True)
        return json.loads(self.peer.stdout.readline())


class StandIn(BotocoreCase):
    """boto3 vouches for the stand-in of IAM Identity Center."""

    def test_both_forms(self):
        for config, login in [(WITH_SESSION, "firm"), (WITHOUT_SESSION, START_URL)]:
            self.sign_in(login=login)
            self.assertEqual(self.ask_botocore(self.work(config))["id"], self.issued[-1].id)

    def test_each_reads_and_refreshes_the_token_that_the_other_wrote(self):
        def by_botocore():
            return self.ask_botocore(self.work())["id"]

        def by_ckpt():
            return self.signed_by(self.host(self.work()))

        path = self.sign_in(-1)
        for count, (first, second) in enumerate(
            [(by_botocore, by_ckpt), (by_ckpt, by_botocore)] * 2
        ):
            path.write_text(json.dumps(json.loads(path.read_text()) | {"expiresAt": from_now(-1)}))
            self.assertEqual(first(), self.issued[-1].id)
            self.assertEqual(second(), self.issued[-1].id)
            self.assertEqual(len(self.oidc.log), count + 1)

    def test_refusals(self):
        self.sign_in()
        self.access_tokens.clear()
        self.assertIn("aws sso login", self.ask_botocore(self.work())["error"])
        self.sign_in(-1, refreshToken="revoked")
        self.assertIn("refresh failed", self.ask_botocore(self.work())["error"])


class Identities(BotocoreCase):
    """Here each issuer spells out in a key id what it was asked for, and by whom."""

    def setUp(self):
        super().setUp()
        self.store.rule = lambda exchange: exchange.answer(Reply(204))
        self.issuer.rule = self.portal.rule = self.as_witness
        for name in ("pod", "profile"):
            self.file(f"token-of-{name}", f"{name}_token")
        self.file("ec2", "AWSAccessKeyId=ec2\nAWSSecretKey=s\n")
        self.file("boto", "[Credentials]\naws_access_key_id = boto\naws_secret_access_key = s\n")
        os.chmod(self.file("process", PROCESS), 0o700)
        for number, login in enumerate([*setups.SESSIONS, setups.START_URL]):
            token = {"accessToken": f"login{number}", "expiresAt": from_now(86400)}
            self.file(token_file(login), json.dumps(token))

    def environment(self, variables):
        environment = super().environment(variables)
        del environment["AWS_REGION"]  # Only the AWS CLI reads it, not botocore.
        return environment

    def as_witness(self, exchange):
        request, form = exchange.entry, dict(parse_qsl(exchange.read_body().decode()))
        session = form.get("RoleSessionName", "")
        facts = [form.get("RoleArn", "").removeprefix(setups.ARN), form.get("ExternalId")]
        facts += [None if re.match("ckpt-|botocore-", session) else session]
        facts += [form.get("WebIdentityToken"), *map(request.query.get, sorted(request.query))]
        facts += map(request.header, ["x-amz-sso_bearer_token", "x-amz-security-token"])
        name = ".".join(filter(None, ["issued", *facts, signer(request)]))
        fields = {"AccessKeyId": name, "SecretAccessKey": "s", "SessionToken": "t", "Token": "t"}
        fields["Expiration"] = from_now(3600)
        if not re.fullmatch(r"[\w.]+", name):
            reply = Reply(400)
        elif action := form.get("Action"):
            members = "".join(f"<{key}>{value}</{key}>" for key, value in fields.items())
            result = f"<{action}Result><Credentials>{members}</Credentials></{action}Result>"
            reply = Reply(200, [], f"<{action}Response>{result}</{action}Response>".encode())
        else:
            role = {"accessKeyId": name, "secretAccessKey": "s", "sessionToken": "t"}
            reply = json_reply(200, fields | {"roleCredentials": role | {"expiration": 4 * 10**12}})
        exchange.answer(reply)

    def lay_out(self, setup):
        self.file("config", setup.config)
        self.file("keys", setup.credentials)

    def of_botocore(self, setup):
        """None if it fails, or would sign with something that no store could accept."""
        self.lay_out(setup)
        answer = self.ask_botocore(setup.variables, setup.profile)
        is_usable = not any(re.search(r"\s", value or "") for value in answer.values())
        return answer if "error" not in answer and is_usable else None

    def of_ckpt(self, setup):
        """Its request to the store, or None, and what it said."""
        self.lay_out(setup)
        self.store.log.clear()
        finished = subprocess.run(
            [stage.PUPPET, self.root, *(["profile", setup.profile] if setup.profile else [])],
            env=self.environment(setup.variables),
            input=f"{TIMEOUT_S * 1000}\tremove_object\t{self.root}/object\n",
            capture_output=True,
            text=True,
        )
        self.assertIn(finished.returncode, (0, 1), finished.stderr)
        return next(iter(self.store.log), None), finished.stdout + finished.stderr

    def assert_signed_as(self, request, identity):
        self.assertIsNotNone(identity, f"only ckpt signs, as {signer(request)}")
        sent = (signer(request), request.header("x-amz-security-token"))
        self.assertEqual(sent, (identity["id"], identity["token"]))
        keys = {"access_key_id": identity["id"], "secret_access_key": identity["secret"]}
        client = replace(STORE, region=region_of(request), **keys)
        given = request.header("authorization")
        names = re.search("SignedHeaders=([^,]*)", given)[1].split(";")
        headers = {name: request.header(name) for name in names}
        self.assertEqual(given, client.authorization(request.method, request.target, "", headers))

    def compare(self, meant, typed, slip):
        identity = self.of_botocore(typed)
        request, said = self.of_ckpt(typed)
        if request and identity:
            self.assert_signed_as(request, identity)
            if not typed.borrows_from_near_miss():
                self.assertEqual(region_of(request), identity["region"])
            return "both sign"
        if request:
            readings = filter(None, map(self.of_botocore, meant.readings()))
            self.assert_signed_as(request, next(readings, None))
            return "ckpt signs as was meant"
        if identity:
            # botocore goes on without a line that was meant to count, and ckpt points to it.
            self.assertTrue(slip, said)
            self.assertRegex(said, r", line \d+: |set both")
            return "ckpt refuses a slip"
        return "both fail"

    def test_ckpt_signs_as_botocore_does(self):
        outcomes = Counter()
        for seed in SEEDS:
            meant, typed, slip = setups.Maker(seed, self.folder, self.issuer.url).make()
            with self.subTest(seed=seed, slip=slip):
                outcomes[self.compare(meant, typed, slip)] += 1
        print(f"# {dict(outcomes)}")
        self.assertGreaterEqual(outcomes["both sign"], len(SEEDS) // 3)
