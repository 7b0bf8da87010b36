"""The base of tests in which the fault proxy plays another store, or a gateway, before MinIO."""

import json
import shutil
import threading

from cli_case import DONE, FAILED, CliCase
from proxy import Exchange, Proxy


def operation(entry):
    """The name of the request in S3's API."""
    query, method, copies = entry.query, entry.method, entry.header("x-amz-copy-source")
    if "uploads" in query:
        return "ListMultipartUploads" if method == "GET" else "CreateMultipartUpload"
    if "uploadId" in query:
        part = "UploadPartCopy" if copies else "UploadPart"
        names = {"PUT": part, "POST": "CompleteMultipartUpload", "GET": "ListParts"}
        return names.get(method, "AbortMultipartUpload")
    if "delete" in query:
        return "DeleteObjects"
    if "list-type" in query:
        return "ListObjects"
    put = "CopyObject" if copies else "PutObject"
    return {"PUT": put, "DELETE": "DeleteObject", "HEAD": "HeadObject"}.get(method, "GetObject")


def when(picks, rule, otherwise=Exchange.reply):
    """`picks` is a function of the request, or the name of an operation."""

    def choose(exchange):
        entry = exchange.entry
        is_picked = picks(entry) if callable(picks) else operation(entry) == picks
        (rule if is_picked else otherwise)(exchange)

    return choose


def once(rule):
    is_spent = threading.Lock()
    return lambda exchange: (rule if is_spent.acquire(blocking=False) else Exchange.reply)(exchange)


class DeviationCase(CliCase):
    """Once play() is called, every command goes through the proxy, with the smallest parts."""

    def setUp(self):
        super().setUp()
        self.proxy = Proxy()
        self.addCleanup(self.proxy.stop)
        self.environment = {}

    def play(self, rule):
        self.proxy.wait_until_idle()
        self.proxy.rule = rule
        self.proxy.log.clear()
        self.environment |= self.proxy.environment

    def start(self, verb, *arguments, env=None, **options):
        env = self.environment | (env or {})
        return super().start(verb, "-o", "part_size=5MiB", *arguments, env=env, **options)

    def sent(self, name):
        return [each for each in list(self.proxy.log) if operation(each) == name]

    def save(self, *options):
        return self.ckpt("save", self.source, self.s3_job, *options)

    def assert_restores(self, url=None):
        self.ckpt("restore", url or self.s3_job, self.target)
        self.assert_restored()
        shutil.rmtree(self.target)

    def doctor(self, *options, is_fit=True):
        process = self.start("doctor", "--json", self.s3_root, *options)
        return json.loads(self.finish(process, DONE if is_fit else FAILED)[0])
