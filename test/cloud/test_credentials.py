"""Where credentials come from, and how they are renewed."""

import itertools
import json
import os
import subprocess
import threading
import time
from pathlib import Path

from issuers import ROLE, ROLES_PATH, STORE, CloudCase, signer, stage, wait_until
from proxy import MIB, Exchange, Gate, Reply, refuse

ROOT_OPTIONS = {"access_key_id": STORE.access_key_id, "secret_access_key": STORE.secret_access_key}
ROOT_VARIABLES = {f"AWS_{name.upper()}": value for name, value in ROOT_OPTIONS.items()}
# Far below any time limit of the plugin's that would otherwise end the wait.
PROMPT_S = 5


def echo(status):
    """A rule that refuses a request, and quotes its path, headers and body in the error."""

    def rule(exchange):
        body = exchange.read_body().decode()
        text = f"{exchange.path} {exchange.entry.headers} {body}".replace("&", " ")
        # The plugin may truncate the message, so put the longest words, the secrets, first.
        text = " ".join(sorted(text.split(), key=len, reverse=True))
        error = f"<Error><Code>{text}</Code><Message>{text}</Message></Error>"
        exchange.answer(Reply(status, [], f"<ErrorResponse>{error}</ErrorResponse>".encode()))

    return rule


def refuse_as_sts(code):
    body = f"<ErrorResponse><Error><Code>{code}</Code></Error></ErrorResponse>"
    return lambda exchange: exchange.answer(Reply(400, [], body.encode()))


class Order(CloudCase):
    def test_of_any_two_sources_the_earlier_is_taken(self):
        profile = "[default]\ncredential_process = true"
        boto = "[Credentials]\naws_access_key_id = i\naws_secret_access_key = s"
        sources = [
            ("keys", "the options", {}),
            ("host", "callback", {"PUPPET_KEYS": os.devnull}),
            ("keys", "AWS_ACCESS_KEY_ID", ROOT_VARIABLES),
            ("web_identity", ROLE, self.web_identity()),
            ("process", "profile default", self.profiles(profile)),
            ("keys", "/boto", {"BOTO_CONFIG": self.file("boto", boto)}),
            ("container", self.issuer.url, self.container()),
            ("instance", self.issuer.url, self.instance()),
        ]
        for first, second in itertools.combinations_with_replacement(sources, 2):
            with self.subTest(first=first[:2], second=second[:2]):
                options = ROOT_OPTIONS if first is sources[0] else {}
                kind, source = self.setting(self.host(first[2] | second[2], **options))
                self.assertEqual(kind, first[0])
                self.assertIn(first[1], source)
        self.assertEqual(self.issuer.log + self.store.log, [])

    def test_a_source_that_fails_is_not_replaced_by_the_next(self):
        variables = self.web_identity() | self.container() | self.instance()
        os.remove(variables["AWS_WEB_IDENTITY_TOKEN_FILE"])
        self.assert_fails(self.host(variables), "denied", f"{self.folder}/token", "No such file")
        self.assert_fails(self.host(variables | self.web_identity("\n")), "denied", "is empty")
        self.assertEqual(self.issuer.log + self.store.log, [])

    def test_half_a_source_is_an_error(self):
        for name, missing in [
            ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
            ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
        ]:
            self.assert_does_not_open({name: "x"} | self.container(), missing)

    def test_with_none_the_message_lists_them(self):
        words = ("AWS_ACCESS_KEY_ID", "profile default", "container", "AWS_EC2_METADATA_DISABLED")
        self.assert_fails(self.host({}), "denied", *words)
        self.assertEqual(self.issuer.log + self.store.log, [])

    def test_anonymous_signs_nothing(self):
        self.assert_fails(self.host(ROOT_VARIABLES, anonymous="true"), "denied", "AccessDenied")
        self.assertEqual({each.header("authorization") for each in self.store.log}, {None})


class Sources(CloudCase):
    def test_variables_with_a_token_and_stray_line_breaks(self):
        keys = self.issue()
        names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
        values = (f"{keys.id}\n", f"{keys.secret}\r\n", f"{keys.token}\n")
        self.assertEqual(self.signed_by(self.host(dict(zip(names, values, strict=True)))), keys.id)

    def test_the_host_is_asked_again_ahead_of_expiry(self):
        def offer():
            keys = self.issue()
            lines = [keys.id, keys.secret, keys.token, str(int(keys.expires_s * 1000))]
            return self.file("keys", "\n".join(lines))

        self.life_s = 1.5
        host = self.host({"PUPPET_KEYS": offer()})
        self.assertEqual(self.signed_by(host), self.issued[0].id)
        self.life_s = 3600
        offer()
        wait_until(lambda: self.signed_by(host) == self.issued[1].id)
        self.assertEqual(self.expired, [])

    def test_a_host_that_fails_or_gives_nothing(self):
        for path, cause in [(f"{self.folder}/none", "No such file"), (os.devnull, "is missing")]:
            self.assert_fails(self.host({"PUPPET_KEYS": path}), "denied", "callback", cause)

    def test_100_checkpoints_take_one_call_to_sts(self):
        host = self.host(self.web_identity("a+b/c=\n"), endpoint=STORE.endpoint)
        for number in range(1, 101):
            host.save(number, stage.Content(streams=()))
        (form,) = self.forms
        self.assertEqual(form["Action"], "AssumeRoleWithWebIdentity")
        self.assertEqual((form["RoleArn"], form["WebIdentityToken"]), (ROLE, "a+b/c="))
        self.assertEqual([signer(each) for each in self.issuer.log], [None])
        self.assert_kept_secret()

    def test_a_role_from_the_real_sts(self):
        self.issuer.rule = Exchange.reply
        host = self.host(ROOT_VARIABLES, role_arn=ROLE, role_duration="15min")
        host.assert_restores(f"{self.root}/job", host.save(1, stage.LAST_GOOD), stage.LAST_GOOD)
        self.assertEqual([each.store_status for each in self.issuer.log], [200])
        self.assertNotIn(STORE.access_key_id, {signer(each) for each in self.store.log})

        wrong = ROOT_VARIABLES | {"AWS_SECRET_ACCESS_KEY": "wrong"}
        self.assert_fails(self.host(wrong, role_arn=ROLE), "denied", ROLE, "request signature")

    def test_the_options_of_a_role_reach_sts(self):
        options = {"role_session_name": "job", "role_external_id": "x&y", "role_duration": "2h"}
        host = self.host(self.container(), role_arn=ROLE, **options)
        self.assertEqual(self.signed_by(host), self.issued[1].id)
        self.assertEqual(signer(self.issuer.log[1]), self.issued[0].id)
        sent = [
            self.forms[0][name] for name in ("RoleSessionName", "ExternalId", "DurationSeconds")
        ]
        self.assertEqual(sent, ["job", "x&y", "7200"])

    def test_passing_faults_of_sts_are_retried(self):
        invalid = refuse_as_sts("InvalidIdentityToken")
        for rules in ([refuse(503, "Unavailable"), refuse_as_sts("Throttling")], [invalid] * 2):
            faults = iter(rules)
            self.issuer.log.clear()
            self.issuer.rule = lambda it, faults=faults: next(faults, self.as_issuer)(it)
            self.assertEqual(self.signed_by(self.host(self.web_identity())), self.issued[-1].id)
            self.assertEqual(len(self.issuer.log), 3)

    def test_lasting_refusals_of_sts_give_the_cause_and_advice(self):
        for rule, tries, words in [
            (refuse_as_sts("InvalidIdentityToken"), 4, ["InvalidIdentityToken", "audience"]),
            (refuse_as_sts("AccessDenied"), 1, ["AccessDenied", "trust policy"]),
            (refuse_as_sts("ExpiredTokenException"), 1, ["renew the token"]),
            (refuse(405, "MethodNotAllowed"), 1, ["the endpoint from AWS_ENDPOINT_URL_STS"]),
        ]:
            self.issuer.log.clear()
            self.issuer.rule = rule
            self.assert_fails(self.host(self.web_identity()), "denied", ROLE, *words)
            self.assertEqual(len(self.issuer.log), tries)

    def test_tokens_and_replies_are_taken_up_to_the_limit(self):
        def padded(size):
            text = json.dumps(self.issue().fields()).ljust(size)
            return lambda exchange: exchange.answer(Reply(200, [], text.encode()))

        self.signed_by(self.host(self.web_identity("t".ljust(MIB))))
        self.assert_fails(self.host(self.web_identity("t".ljust(MIB + 1))), "denied", str(MIB))
        self.issuer.rule = padded(MIB)
        self.assertEqual(self.signed_by(self.host(self.container())), self.issued[-1].id)
        self.issuer.rule = padded(MIB + 1)
        self.assert_fails(self.host(self.container()), "denied", str(MIB))

    def test_pod_identity_sends_the_token_in_its_file_as_it_is_now(self):
        variables = self.container() | {"AWS_CONTAINER_AUTHORIZATION_TOKEN": "plain"}
        self.signed_by(self.host(variables))
        variables["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = self.file("token", "first\n")
        self.life_s = 1
        host = self.host(variables)
        self.signed_by(host)
        self.file("token", "second")
        wait_until(lambda: self.signed_by(host) != self.issued[1].id)
        sent = [each.header("authorization") for each in self.issuer.log]
        self.assertEqual(sent[:3], ["plain", "first", "second"])

    def test_the_address_of_the_agent(self):
        """Only describe is called: these addresses are not the test's own."""
        relative = self.container() | {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "/v2/hidden"}
        expected = ("container", "the container's agent at http://169.254.170.2")
        self.assertEqual(self.setting(self.host(relative)), expected)
        name = "AWS_CONTAINER_CREDENTIALS_FULL_URI"
        for origin in ("http://169.254.170.23", "http://[fd00:ec2::23]", "https://agent.invalid"):
            source = self.setting(self.host({name: f"{origin}/v1/credentials"}))[1]
            self.assertEqual(source, f"the container's agent at {origin}")
        for origin in ("http://agent.invalid", "http://127.0.0.1:hidden@agent.invalid", "hidden"):
            self.assertNotIn("hidden", self.assert_does_not_open({name: f"{origin}/hidden"}, name))

    def test_local_services_are_not_asked_through_a_proxy(self):
        proxy = self.serve(refuse(403, "AccessDenied"))
        for variables in (self.container(), self.instance()):
            self.host(variables | {"HTTP_PROXY": proxy.url}).fails("denied", "list")
            self.assertEqual(signer(proxy.log[-1]), self.issued[-1].id)

    def test_an_instance_gives_its_role_and_its_region(self):
        self.assertEqual(self.signed_by(self.host(self.instance())), self.issued[0].id)
        self.assertIn(f"/{STORE.region}/s3/", self.store.log[0].header("authorization"))
        self.store.log.clear()
        self.signed_by(self.host(self.instance() | {"AWS_REGION": ""}))
        self.assertIn("/eu-north-1/s3/", self.store.log[0].header("authorization"))
        self.assert_kept_secret()

    def test_an_instance_with_no_role(self):
        absent = refuse(404, "NotFound")
        self.issuer.rule = lambda it: (absent if it.path == ROLES_PATH else self.as_issuer)(it)
        self.assert_fails(self.host(self.instance()), "denied", "the instance has no role")

    def test_a_silent_instance_points_to_the_hop_limit(self):
        self.issuer.rule = Exchange.stall
        host = self.host(self.instance())
        host.deadline_ms = PROMPT_S * 1000
        tried = ("AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE", "profile default", "container")
        self.assert_fails(host, "denied", "hop limit", self.issuer.url, *tried)
        self.assertEqual([each.method for each in self.issuer.log], ["PUT"])


class Renewal(CloudCase):
    def test_an_upload_outlives_its_credentials(self):
        """The first try of each part is held until its credentials have expired, and then fails."""
        held, lock = {}, threading.Lock()

        def rule(exchange):
            part = exchange.entry.query.get("partNumber")
            with lock:
                is_first = part and held.setdefault(part, exchange.entry) is exchange.entry
            if not is_first:
                self.as_store(exchange)
                return
            exchange.read_body()
            self.life_s = 3600
            self.file("token", "second-token")
            wait_until(lambda: time.time() > self.issued[0].expires_s)
            refuse(500, "InternalError")(exchange)

        content = stage.Content(streams=(), ranges=(11 * MIB,))
        host = self.host(self.web_identity())
        self.life_s, self.store.rule = 2, rule
        host.assert_restores(f"{self.root}/job", host.save(1, content), content)
        self.assertEqual(len(held), 3)
        self.assertEqual(signer(held["1"]), self.issued[0].id)
        tokens = [form["WebIdentityToken"] for form in self.forms]
        self.assertEqual(tokens, ["first-token", "second-token"])
        self.assertEqual(self.expired, [])

    def test_requests_go_on_during_a_renewal_and_after_it_fails(self):
        gate = Gate()

        def fail_slowly(exchange):
            gate.hold()
            refuse(403, "AccessDenied")(exchange)

        self.life_s = 4
        host = self.host(self.web_identity())
        first = self.signed_by(host)
        self.issuer.rule = fail_slowly
        wait_until(lambda: self.signed_by(host) and len(self.issuer.log) == 2)
        self.assertEqual([self.signed_by(host) for _ in range(3)], [first] * 3)
        self.assertEqual(len(self.issuer.log), 2)
        self.issuer.rule = self.as_issuer
        gate.open()
        wait_until(lambda: self.signed_by(host) != first)
        self.assertRegex(Path(self.trace).read_text(), r"(?m)^1 getting credentials .* HTTP 403")
        self.assertEqual(self.expired, [])

    def test_expiry_goes_by_the_clock_of_the_issuer(self):
        self.skew_s = -2 * self.life_s
        host = self.host(self.container())
        self.signed_by(host)
        # Credentials that look expired are renewed after half a second.
        end = time.monotonic() + 0.7
        wait_until(lambda: self.signed_by(host) and time.monotonic() > end)
        self.assertEqual(len(self.issued), 1)

    def test_keys_that_the_store_calls_expired_are_renewed_once(self):
        STORE.put(f"{self.root.split('/')[-1]}/object", b"x")
        expired = refuse(400, "ExpiredToken")
        host = self.host(self.container())
        # stat_object sends a HEAD, whose reply has no body to carry the error code.
        for call in (["list"], ["stat_object", f"{self.root}/object"]):
            old, count = self.signed_by(host), len(self.issued)
            self.store.rule = lambda it, old=old: (
                expired if signer(it.entry) == old else Exchange.reply
            )(it)
            host(*call)
            self.assertEqual(len(self.issued), count + 1)
        self.store.rule = expired
        self.assert_fails(host, "denied", "ExpiredToken")
        self.assertEqual(len(self.issued), 4)

    def test_closing_does_not_wait_for_a_renewal(self):
        self.issuer.rule = Exchange.stall
        patient = {"AWS_METADATA_SERVICE_TIMEOUT": "60"}
        for variables in (self.web_identity(), self.container(), self.instance() | patient):
            host = self.host(variables)
            host.deadline_ms = 500
            self.assert_fails(host, "timed_out", "no credentials have come yet from the ")
            host.process.stdin.close()
            self.assertEqual(host.process.wait(PROMPT_S), 0)


class Secrets(CloudCase):
    def test_an_issuer_that_echoes_gives_nothing_away(self):
        token, keys = f"hidden{os.urandom(20).hex()}", self.issue()
        agent = {
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.issuer.url}/{token}?{token}",
            "AWS_CONTAINER_AUTHORIZATION_TOKEN": token,
        }
        session = {"access_key_id": keys.id, "secret_access_key": keys.secret}
        cases = [
            (self.web_identity(token), {}),
            (agent, {}),
            (self.instance(), {}),
            ({}, session | {"session_token": keys.token, "role_arn": ROLE}),
        ]
        for (variables, options), status in itertools.product(cases, (200, 403)):
            with self.subTest(variables=list(variables), status=status):
                self.issuer.rule = lambda it, status=status: (
                    self.as_issuer if it.command == "PUT" else echo(status)
                )(it)
                message = self.host(variables, **options).fails("denied", "list")
                self.assert_kept_secret(message, token[:20], keys.token[:40])

    def test_the_trace_of_the_command_has_none_when_the_store_echoes(self):
        self.store.rule = echo(403)
        command = Path(os.environ["CKPT_TEST_BUILD"]) / "src/cli/ckpt"
        finished = subprocess.run(
            [command, "ls", "-v", self.root],
            env=self.environment(self.web_identity("hidden-token")),
            capture_output=True,
            text=True,
        )
        self.assertIn(f"POST {self.issuer.url}: status 200", finished.stderr)
        self.assertIn("HTTP 403", finished.stderr)
        told = finished.stdout + finished.stderr
        self.assert_kept_secret(told, "hidden-token", self.issued[0].token[:40])
