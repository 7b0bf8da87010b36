"""The base of the mirror's tests: a second MinIO with the same bucket's name and other keys."""

import itertools
import json
import threading
from pathlib import Path
from typing import Any

import s3
import servers
from cli_case import DONE, TIMEOUT_S, GatedCase
from proxy import Exchange, Proxy, Rule


def is_write(exchange: Exchange) -> bool:
    return exchange.command not in ("GET", "HEAD")


class MirrorCase(GatedCase):
    """SOURCE and TARGET are both `s3_root`, each behind a proxy."""

    @classmethod
    def setUpClass(cls) -> None:
        server = cls.enterClassContext(servers.running())
        cls.standby: s3.Client = server.client
        cls.standby_environment = server.client_environment()

    def setUp(self) -> None:
        super().setUp()
        self.from_proxy = self.enterContext(Proxy())
        self.to_proxy = self.enterContext(Proxy(store_url=self.standby.endpoint))
        self.addCleanup(self.gate.open)
        self.keys = {
            "access_key_id": self.standby.access_key_id,
            "secret_access_key": self.standby.secret_access_key,
        }
        config = self.scratch / "standby.json"
        config.write_text(json.dumps(self.keys | {"endpoint": self.to_proxy.url}))
        self.to_standby = ["--target-option", f"config_file={config}"]
        self.url: str | Path = self.s3_root

    def start_mirror(self, *flags: str) -> Any:
        # Without hedges, each request in a proxy's log is one that was needed.
        command = ["mirror", self.url, self.s3_root, "--json", "-o", "hedge=false"]
        return self.start(*command, *self.to_standby, *flags, env=self.from_proxy.environment)

    def mirror(self, *flags: str, status: int = DONE) -> dict[str, Any]:
        """Gives each job's report, by the job's name."""
        self.from_proxy.log.clear()
        self.to_proxy.log.clear()
        return self.jobs_of(self.finish(self.start_mirror(*flags), status)[0])

    @staticmethod
    def jobs_of(report: str | bytes) -> dict[str, Any]:
        return {each["job"].rpartition("/")[2]: each for each in json.loads(report)["jobs"]}

    def at_standby(self, *arguments: str | Path) -> Any:
        return self.ckpt_json(*arguments, env=self.standby_environment)

    def standby_keys(self, folder: str = "") -> list[str]:
        prefix = f"{self.prefix}/{folder}"
        return [key.removeprefix(prefix) for key in self.standby.list_keys(prefix)]

    def standby_ids(self, job: str = "job") -> list[int]:
        listed = self.at_standby("ls", f"{self.s3_root}/{job}")["checkpoints"]
        return [each["checkpoint_id"] for each in listed]

    def writes(self, part: str = "") -> list[str]:
        return [e.key for e in self.to_proxy.log if e.method == "PUT" and part in e.key]

    def verifying(self, job: str, faults: list[str]) -> Rule:
        """A rule that checks, after each write, what a kill at that moment would leave."""
        turn = threading.Lock()

        def rule(exchange: Exchange) -> None:
            if not is_write(exchange):
                return exchange.reply()
            with turn:
                reply = exchange.forward()
                process = self.start(
                    "verify", f"{self.s3_root}/{job}", env=self.standby_environment
                )
                output = process.communicate(timeout=TIMEOUT_S)
                if process.returncode != DONE:
                    faults.append(f"{exchange.entry}: {output}")
            return exchange.answer(reply)

        return rule

    def kill_at_write(self, number: int, *flags: str) -> bool:
        """Kill a mirror once that write has landed. False if it ended first."""
        writes, started, running = itertools.count(1), threading.Event(), []

        def rule(exchange: Exchange) -> None:
            if is_write(exchange) and next(writes) == number:
                exchange.forward()
                started.wait(TIMEOUT_S)
                running[0].kill()
            else:
                exchange.reply()

        self.to_proxy.rule = rule
        running.append(self.start_mirror(*flags))
        started.set()
        errors = running[0].communicate(timeout=TIMEOUT_S)[1]
        self.to_proxy.wait_until_idle()
        self.to_proxy.rule = Exchange.reply
        self.assertLessEqual(running[0].returncode, DONE, errors)
        return bool(running[0].returncode != DONE)
