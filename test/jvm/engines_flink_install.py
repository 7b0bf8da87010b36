"""Metrics and delegation tokens, with a JobManager and a TaskManager as processes of their own."""

import json
import socket
import threading
from dataclasses import replace

import flink
import jvm
import servers
from jvm_case import JobCase
from long_flink_cluster import JOB_MANAGER, RESOURCES, TASK_MANAGER
from proxy import error_reply
from token_issuer import TokenIssuer, signer, token_settings

METRICS = [
    "requests",
    "bytesSent",
    "bytesReceived",
    "retries",
    "throttles",
    "hedges",
    "uncheckedBytes",
]


class ClusterCase(JobCase):
    def setUp(self):
        super().setUp()
        self.events = jvm.Events()
        self.rest_port, rpc_port = servers.free_ports(2)
        self.common = self.installation().settings() | self.s3_settings | RESOURCES
        self.common |= {"rest.bind-port": self.rest_port, "jobmanager.rpc.port": rpc_port}
        self.common["cluster.registration.error-delay"] = "500ms"

    def run_flink(self, main, settings, plugins=()):
        folder = self.scratch / main
        folder.mkdir()
        chosen = self.common | settings
        lines = [f"{name}: {json.dumps(str(value))}\n" for name, value in chosen.items()]
        (folder / "config.yaml").write_text("".join(lines))
        installation = replace(self.installation(), other_plugins=plugins)
        process = installation.run(main, "--configDir", folder, events=self.events)
        self.addCleanup(process.kill)

    def start_client(self):
        client = self.installation().run("jobs.JobHost", events=self.events)
        self.addCleanup(client.kill)
        reach = {"rest.address": servers.LOOPBACK, "rest.port": self.rest_port}
        reach |= {"rest.retry.delay": "300ms", "rest.retry.max-attempts": 400}
        client.call("joinCluster", *jvm.assignments(reach))
        return client

    def start_with_tokens(self, service, plugins=()):
        """Only the JobManager has the token's keys. Both have other keys that the store accepts."""
        self.sts = self.enterContext(TokenIssuer(life_s=600))
        renewal = {"security.delegation.tokens.renewal.time-ratio": 0.005}
        settings = self.sts.settings | token_settings(service, "alice") | renewal
        self.run_flink(JOB_MANAGER, settings, plugins)
        self.run_flink(TASK_MANAGER, {"security.delegation.tokens.enabled": "true"}, plugins)
        return self.start_client()

    def signers_of_state(self):
        puts = [each for each in self.proxy.log if each.method == "PUT"]
        return {signer(each) for each in puts if not each.key.endswith("_metadata")}

    def assert_all_was_signed_with_tokens(self):
        self.assertTrue(self.signers_of_state())
        identities = {self.sts.lineage(signer(each)) for each in self.proxy.log}
        self.assertEqual(identities, {"GetSessionToken alice"})


class NewFlinkTest(ClusterCase):
    def listen_as_statsd(self):
        """A metric makes an event when it is first heard, first 0, and first not 0."""
        listener = self.enterContext(socket.socket(type=socket.SOCK_DGRAM))
        listener.bind((servers.LOOPBACK, 0))

        def listen():
            heard = set()
            while packet := listener.recv(4096).decode():
                name, value = packet.split("|")[0].split(":")
                for event in {
                    f"has {name}",
                    f"{'idle' if value == '0' else 'counts'} {name}",
                } - heard:
                    heard.add(event)
                    self.events.add(event)

        thread = threading.Thread(target=listen, daemon=True)
        thread.start()
        self.addCleanup(thread.join)
        self.addCleanup(listener.sendto, b"", listener.getsockname())
        return listener.getsockname()[1]

    def test_metrics_reach_a_reporter_with_no_setting_for_ckpt(self):
        reporter = {
            "factory.class": "org.apache.flink.metrics.statsd.StatsDReporterFactory",
            "host": servers.LOOPBACK,
            "port": self.listen_as_statsd(),
            "interval": "500 ms",
            "filter.includes": "*.ckpt",
        }
        settings = {f"metrics.reporter.statsd.{name}": value for name, value in reporter.items()}
        settings |= {"metrics.scope.jm": "jm", "metrics.scope.tm": "tm"}
        plugins = list(
            (servers.TOOLS / f"flink-{self.version}").glob("**/flink-metrics-statsd*.jar")
        )
        self.run_flink(JOB_MANAGER, settings, plugins)
        self.run_flink(TASK_MANAGER, settings | {"metrics.reporters": "statsd"}, plugins)
        for process in ("jm", "tm"):
            for name in METRICS:
                self.events.take(f"has {process}.Status.ckpt.{name}")
        self.events.take("idle tm.Status.ckpt.requests")

        refusals = [error_reply(503, "SlowDown")]

        def throttle_once(exchange):
            if exchange.command == "PUT" and refusals:
                exchange.answer(refusals.pop())
            else:
                exchange.reply()

        self.proxy.rule = throttle_once
        client = self.start_client()
        job = self.start_job({}, host=client)
        job.feed(1000)
        checkpoint = job.checkpoint()
        job.cancel()
        self.start_job({}, checkpoint, host=client)
        for name in ("requests", "bytesSent", "bytesReceived", "retries", "throttles"):
            self.events.take(f"counts tm.Status.ckpt.{name}")
        self.events.take("counts jm.Status.ckpt.bytesSent")

    def test_tokens_reach_the_task_manager_and_are_renewed(self):
        client = self.start_with_tokens("s3-hadoop")
        job = self.start_job({"execution.checkpointing.interval": "1s"}, host=client)
        job.feed(1000)
        for _ in range(jvm.TIMEOUT_S):
            if len(self.signers_of_state()) < 3:
                job.wait_for_checkpoint()
        self.assertGreaterEqual(len(self.signers_of_state()), 3)
        job.check_results(1500)
        self.assert_all_was_signed_with_tokens()


class OldFlinkTest(NewFlinkTest):
    version = flink.OLD


class BesideStockPluginTest(ClusterCase):
    def test_both_providers_load(self):
        # The stock provider must get no keys: it would send them to AWS.
        client = self.start_with_tokens("s3-ckpt", [flink.peer_jar("presto")])
        job = self.start_job({}, host=client, folder=self.s3_root.replace("s3", "s3a", 1))
        job.feed(1000)
        job.checkpoint()
        self.assert_all_was_signed_with_tokens()
