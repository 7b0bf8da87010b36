"""Hedging, concurrency and the spread of connections, as the store sees them.

Where durations matter, the plugin's clock stands still until the test moves it. So however busy the
machine is, no request looks slow, or spends the hedge budget, before the one that is held back.
"""

import os
import socket
import tempfile
import threading
from pathlib import Path
from unittest import mock

from proxy import MIB, TIMEOUT_S, Exchange, Gate, is_readable
from stage import SMALL, Content, StageCase

# The plugin hedges a request only after three similar requests have been answered.
FOUR_STREAMS = Content(streams=(SMALL,) * 4)
FOUR_PARTS = Content(streams=(), ranges=(20 * MIB,))
INITIAL_LIMIT = 16  # The requests that an event loop has in flight before it has timed any.
CLOCK_STEP_MS = 10
LIBRARIES = Path(os.environ["CKPT_TEST_BUILD"]).resolve() / "test/faults/.libs"


def is_state_put(exchange):
    return exchange.is_state("PUT")


class ManualClockCase(StageCase):
    def setUp(self):
        super().setUp()
        self.clock = Path(self.stage.enter_context(tempfile.TemporaryDirectory()), "clock")
        self.clock.touch()
        self.advance_clock(1000)  # The plugin takes a time of 0 to mean "never".
        self.clock_runs, has_ended = threading.Event(), threading.Event()

        def run_clock():
            # A test that is stuck also gets a running clock, so that the host's deadline ends it.
            self.clock_runs.wait(TIMEOUT_S)
            while not has_ended.wait(CLOCK_STEP_MS / 1000):
                self.advance_clock(CLOCK_STEP_MS)

        thread = threading.Thread(target=run_clock)
        thread.start()
        # The stage closes its hosts before it stops the clock, since closing may have to time out.
        self.stage.callback(thread.join)
        self.stage.callback(has_ended.set)
        self.addCleanup(self.clock_runs.set)

    def advance_clock(self, milliseconds):
        """manual_clock.c reads the time from the file's size."""
        os.truncate(self.clock, self.clock.stat().st_size + milliseconds)

    def start_host(self, **options):
        library = str(LIBRARIES / "manual_clock.so")
        with mock.patch.dict(os.environ, LD_PRELOAD=library, MANUAL_CLOCK=str(self.clock)):
            return self.stage.host(**options)


class HedgeTest(ManualClockCase):
    def start_host(self, **options):
        """By default only a hedge can end a stall, since stall_timeout is beyond the deadline."""
        return super().start_host(**{"stall_timeout": "1h"} | options)

    def stall_first(self, picks, until_overlap=False):
        """Never answer the first request picked, and run the plugin's clock from then on.

        Gives a list with an item for each repeat of that request: whether a stalled attempt was
        open at the same time. With `until_overlap`, repeats are stalled too until one overlaps,
        because a third attempt may close the first before the proxy has looked at the second.
        """
        target, stalled, overlaps, lock = [], [], [], threading.Lock()

        def must_stall(exchange):
            if not target and picks(exchange):
                target.extend([exchange.command, exchange.path])
                return True
            if target != [exchange.command, exchange.path]:
                return False
            # The body has been read, so a connection is readable only if the plugin has closed it.
            is_other_open = not all(map(is_readable, stalled))
            overlaps.append(is_other_open and not is_readable(exchange.connection))
            return until_overlap and not any(overlaps)

        def rule(exchange):
            exchange.read_body()
            with lock:
                if stalls := must_stall(exchange):
                    stalled.append(self.stage.enter_context(exchange.connection.dup()))
                    self.clock_runs.set()
            (Exchange.stall if stalls else Exchange.reply)(exchange)

        self.stage.rule = rule
        return overlaps

    def test_stalled_state_is_raced(self):
        host = self.start_host()
        overlaps = self.stall_first(is_state_put, until_overlap=True)
        pointer = host.save(1, FOUR_STREAMS)
        self.assertIn(True, overlaps)
        self.assertGreaterEqual(int(host("hedges")), len(overlaps))
        self.witness.assert_restores(self.job, pointer, FOUR_STREAMS)

    def test_stalled_read_is_raced(self):
        host, pointer = self.start_host(), self.witness.save(1, FOUR_STREAMS)
        overlaps = self.stall_first(lambda each: each.is_state("GET"), until_overlap=True)
        host.assert_restores(self.job, pointer, FOUR_STREAMS)
        self.assertIn(True, overlaps)
        self.assertGreaterEqual(int(host("hedges")), len(overlaps))

    def assert_abandoned_first(self, host, picks, content):
        """The stalled request is repeated, but only after its first attempt has been closed."""
        overlaps = self.stall_first(picks)
        pointer = host.save(1, content)
        self.assertEqual(set(overlaps), {False})
        self.witness.assert_restores(self.job, pointer, content)

    def test_stalled_part_is_abandoned_first(self):
        self.assert_abandoned_first(
            self.start_host(), lambda exchange: "partNumber" in exchange.path, FOUR_PARTS
        )

    def test_a_part_that_the_store_has_whole_is_not_hedged_under_kms(self):
        host, arrivals_ms = self.start_host(stall_timeout="2s"), []
        self.stall_first(lambda exchange: "partNumber=1" in exchange.path)
        stall = self.stage.rule

        def encrypt_by_default(exchange):
            if "partNumber=1" in exchange.path:
                arrivals_ms.append(self.clock.stat().st_size)
                stall(exchange)
            else:
                reply = exchange.forward()
                reply.headers.append(("x-amz-server-side-encryption", "aws:kms"))
                exchange.answer(reply)

        self.stage.rule = encrypt_by_default
        host.save(1, FOUR_PARTS)
        self.assertGreaterEqual(arrivals_ms[1] - arrivals_ms[0], 2000)

    def test_stalled_manifest_is_abandoned_first(self):
        def is_manifest_put(exchange):
            return exchange.command == "PUT" and exchange.entry.key.endswith("/_manifest")

        self.assert_abandoned_first(self.start_host(), is_manifest_put, FOUR_STREAMS)

    def test_stalled_commit_is_abandoned_first(self):
        self.assert_abandoned_first(self.start_host(), Exchange.is_commit, FOUR_STREAMS)

    def test_the_option_turns_it_off(self):
        host = self.start_host(stall_timeout="2s", hedge="false")
        self.assert_abandoned_first(host, is_state_put, FOUR_STREAMS)
        self.assertEqual(host("hedges"), "0")


class ConcurrencyTest(ManualClockCase):
    def gather(self, picks, count):
        """Hold the requests picked until `count` of them are waiting at once, or fail the test."""
        barrier = threading.Barrier(count, timeout=TIMEOUT_S)
        self.addCleanup(lambda: self.assertFalse(barrier.broken))
        self.stage.inject(picks, *[lambda exchange: (barrier.wait(), exchange.reply())] * count)

    def test_finalize_takes_two_round_trips(self):
        host = self.stage.host(hedge="false")
        host.claim(1)
        host.write(Content(streams=()))
        before = len(self.stage.proxy.log)
        self.gather(lambda _exchange: True, 2)
        host("finalize")
        names = [each.key.rpartition("/")[2] for each in self.stage.proxy.log[before:]]
        self.assertEqual((sorted(names[:2]), names[2]), (["1", "_manifest"], "_metadata"))

    def test_it_grows_on_a_long_link(self):
        """The first requests all take 500 ms. After those, 25 must be in flight at once."""
        host, link = self.start_host(hedge="false", io_threads=1), Gate()
        self.addCleanup(link.open)
        first_round = threading.Barrier(INITIAL_LIMIT + 1, timeout=TIMEOUT_S)
        second_round = threading.Barrier(25, timeout=TIMEOUT_S)

        def delay(exchange):
            first_round.wait()
            link.hold()
            exchange.reply()

        def gather(exchange):
            second_round.wait()
            exchange.reply()

        host.claim(1)
        sent = self.stage.inject(
            is_state_put, *[delay] * INITIAL_LIMIT, *[gather] * second_round.parties
        )
        host.write(Content(streams=(SMALL,) * 100))
        first_round.wait()
        self.assertEqual(len(sent), INITIAL_LIMIT)
        self.advance_clock(500)
        link.open()
        host("finalize")
        self.assertFalse(second_round.broken)
        self.assertEqual(len(sent), 100)

    def test_it_does_not_grow_while_no_request_has_to_wait(self):
        host, link = self.start_host(hedge="false", io_threads=1), Gate()
        self.addCleanup(link.open)
        full = threading.Barrier(INITIAL_LIMIT + 1, timeout=TIMEOUT_S)
        # Often one of these requests is submitted just as another is answered.
        for number in range(1, 21):
            host.save(number, Content(streams=(SMALL,) * 8))

        def hold(exchange):
            full.wait()
            link.hold()
            exchange.reply()

        host.claim(21)
        sent = self.stage.inject(is_state_put, *[hold] * INITIAL_LIMIT)
        host.write(Content(streams=(SMALL,) * 100))
        full.wait()
        self.assertEqual(len(sent), INITIAL_LIMIT)
        link.open()
        host("finalize")

    def test_each_loop_brings_its_own_connections(self):
        host = self.stage.host(io_threads=3, hedge="false")
        content = Content(streams=(SMALL,) * 40)
        self.gather(is_state_put, 40)
        host.assert_restores(self.job, host.save(1, content), content)

    def test_connections_spread_over_the_addresses(self):
        """addresses.c gives one name eight loopback addresses, each of which leads to the proxy."""
        proxy, used = self.stage.proxy, set()
        for last in range(2, 9):
            listener = self.stage.enter_context(
                socket.create_server((f"127.0.0.{last}", proxy.server_port))
            )
            self.stage.callback(listener.shutdown, socket.SHUT_RDWR)
            threading.Thread(target=proxy.serve_also, args=(listener,), daemon=True).start()
        with mock.patch.dict(os.environ, LD_PRELOAD=str(LIBRARIES / "addresses.so")):
            endpoint = f"http://eight.localhost.test:{proxy.server_port}"
            host = self.stage.host(endpoint=endpoint, hedge="false")
        barrier = threading.Barrier(16, timeout=TIMEOUT_S)

        def note(exchange):
            used.add(exchange.connection.getsockname()[0])
            barrier.wait()
            Exchange.reply(exchange)

        self.stage.inject(is_state_put, *[note] * 16)
        host.save(1, Content(streams=(SMALL,) * 16))
        self.assertGreater(len(used), 2)


class TimeoutTest(ManualClockCase):
    """The option `timeout` ends only a request that is making no progress."""

    def test_waiting_for_a_connection_does_not_count(self):
        # With MD5, each upload is prepared, and so first timed, long before its turn.
        host = self.start_host(timeout="1s", max_connections=1, upload_checksum="md5")
        content = Content(streams=(SMALL,) * 8)
        self.stage.inject(is_state_put, *[lambda e: (self.advance_clock(400), e.reply())] * 8)
        self.witness.assert_restores(self.job, host.save(1, content), content)

    def test_read_that_resumes_further_on_each_time_does_not_time_out(self):
        content = Content(streams=(3 * MIB,))
        pointer = self.witness.save(1, content)
        host = self.start_host(timeout="20s", stall_timeout="1h", hedge="false")
        host.deadline_ms = 0

        def cut_at(size):
            return lambda e: (self.advance_clock(8000), e.answer(e.forward(), cut_at=size))

        self.stage.inject(lambda e: e.is_state("GET"), cut_at(2 * MIB), *[cut_at(SMALL)] * 4)
        self.clock_runs.set()  # For the pauses between the attempts.
        host.assert_restores(self.job, pointer, content)
