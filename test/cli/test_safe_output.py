"""No command prints a secret or a control code, whatever the store says and files are called."""

import json
import os
import pty
import re
from contextlib import suppress

from cli_case import DONE, FAILED, KIB, CliCase
from proxy import Proxy, Reply

CONTROL_CODE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


class SafeOutputTest(CliCase):
    def commands(self, job):
        """One of each verb, in an order in which they succeed."""
        commands = [
            ["save", self.source, job],
            ["latest", job],
            ["ls", job],
            ["du", job],
            ["inspect", job],
            ["verify", job, "--deep"],
            ["restore", job, self.target],
            ["cp", job, f"{job}-copy"],
            ["mirror", job, f"{job}-standby"],
            ["rm", f"{job}/chk-1"],
            ["gc", job, "--list"],
            ["prune", job, "--older-than", "0", "--list"],
            ["doctor", job],
            ["acquire", job],
        ]
        listed = self.ckpt("--help").partition("Commands:\n")[2].partition("\n\n")[0]
        self.assertCountEqual([each[0] for each in commands], re.findall(r"(?m)^  (\w+)", listed))
        return commands

    def test_every_verb_traces_requests_and_no_secret(self):
        self.write("file", 64 * KIB)
        proxy = self.enterContext(Proxy())
        # The proxy setting is shown by doctor, though no_proxy keeps it out of use.
        unused = proxy.url.replace("//", "//user:proxy-password@")
        env = proxy.environment | {"http_proxy": unused, "no_proxy": "127.0.0.1"}
        for command in self.commands(self.s3_job):
            with self.subTest(command[0]):
                proxy.wait_until_idle()  # An abandoned hedge may come after its process ended.
                proxy.log.clear()
                output, errors = self.finish(self.start("-v", *command, env=env))
                traced = re.findall(r"\b(?:GET|HEAD|PUT|POST|DELETE) ", errors)
                # When the store hangs up on a reused connection, libcurl repeats a request unseen.
                answered = [each for each in proxy.log if each.store_status is not None]
                self.assertGreaterEqual(len(traced), len(answered))
                self.assertTrue(answered)
                signatures = [each.header("authorization")[-64:] for each in proxy.log]
                for secret in (self.bucket.secret_access_key, "proxy-password", *signatures):
                    self.assertNotIn(secret, output + errors)

    def test_a_store_can_neither_echo_a_token_nor_send_control_codes(self):
        token = "token-" + os.urandom(16).hex()
        codes = "marker&#13;&#10;&#x7f;&#x9b;2J\u202e"
        proxy = self.enterContext(Proxy())
        env = proxy.environment | {"AWS_SESSION_TOKEN": token}
        commands = self.commands(self.s3_job)
        for message, shown in [(codes, "marker"), (f"bad token {token}", "HTTP 400")]:
            body = f"<Error><Code>Odd</Code><Message>{message}</Message></Error>".encode()
            reply = Reply(400, [("x-amz-request-id", "\x1b[2J\x07")], body)
            proxy.rule = lambda exchange, reply=reply: exchange.answer(reply)
            for command in commands:
                for flags in (["-v"], ["-v", "--json"]):
                    with self.subTest(command=command[0], flags=flags, shown=shown):
                        text = "".join(self.finish(self.start(*flags, *command, env=env), FAILED))
                        self.assertIn(shown, text)
                        self.assertNotIn(token, text)
                        self.assertNotRegex(text, CONTROL_CODE)
                        if "--json" in flags:
                            self.assertTrue(all(map(json.loads, text.splitlines())))

    def test_a_name_sends_no_control_code_to_a_terminal(self):
        job = self.scratch / "marker\x1b[2J\x9b\u202e"
        job.mkdir()
        (job / "stray").touch()  # For gc to show.
        for command in self.commands(job):
            with self.subTest(command[0]):
                ours, theirs = pty.openpty()
                self.addCleanup(os.close, ours)
                process = self.start("-v", *command, stdout=theirs, stderr=theirs)
                os.close(theirs)
                shown = b""
                with suppress(OSError):  # A closed terminal reads as EIO.
                    while chunk := os.read(ours, 4096):
                        shown += chunk
                self.finish(process, DONE)
                if command[0] != "rm":  # Which prints nothing.
                    self.assertIn(b"marker", shown)
                self.assertNotRegex(shown.decode().replace("\r", ""), CONTROL_CODE)
