"""The Python package among signals, threads, forks and the interpreter's exit.

A held request is never answered before the test has seen what it waits for. So a call that cannot
be interrupted fails its test, without any measure of time.
"""

import select
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from cli_case import KIB, TIMEOUT_S
from proxy import Gate
from python_case import PythonCase, ckpt

# Less than a gate holds for, and than the library waits before it sends a request again.
PATIENCE_S = TIMEOUT_S / 3


class HeldCase(PythonCase):
    def setUp(self):
        super().setUp()
        self.write("a", 100 * KIB)
        self.gate, self.held = self.holding_uploads()

    def start_held(self, program):
        python = self.start_python(program, env=self.held.environment, bufsize=0)
        self.gate.wait_until_reached()
        return python

    def expect_line(self, python, line):
        self.assertTrue(select.select([python.stdout], [], [], PATIENCE_S)[0], f"no {line!r}")
        self.assertEqual(python.stdout.readline().decode(), f"{line}\n")

    def assert_nothing_committed(self):
        self.assertEqual(self.stored_keys("chk-"), [])


class SignalsTest(HeldCase):
    def test_ctrl_c_cancels_the_call_and_the_job_stays_usable(self):
        python = self.start_held("""
with ckpt.Job(url) as job:
    try:
        job.save("source")
    except KeyboardInterrupt:
        print(job.latest())
""")
        python.send_signal(signal.SIGINT)
        self.expect_line(python, "None")
        self.assertEqual(self.finish(python), ("", ""))
        self.assert_nothing_committed()

    def test_a_handler_may_exit(self):
        python = self.start_held("""
signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
ckpt.Job(url).save("source")
""")
        python.terminate()
        self.assertEqual(python.wait(PATIENCE_S), 7)
        self.assert_nothing_committed()

    def test_a_handler_that_returns_lets_the_call_go_on_and_may_use_the_job(self):
        python = self.start_held("""
job = ckpt.Job(url)
signal.signal(signal.SIGUSR1, lambda *_: print(job.latest()))
print(job.save("source").id)
""")
        python.send_signal(signal.SIGUSR1)
        self.expect_line(python, "None")
        self.gate.open()
        self.assertEqual(self.finish(python), ("1\n", ""))

    def test_a_handler_may_close_the_job(self):
        python = self.start_held("""
job = ckpt.Job(url)
signal.signal(signal.SIGTERM, lambda *_: job.close())
try:
    job.save("source")
except ckpt.CancelledError:
    print("cancelled")
""")
        python.terminate()
        self.expect_line(python, "cancelled")
        self.assertEqual(self.finish(python), ("", ""))

    def test_ctrl_c_leaves_a_pending_checkpoint_even_if_the_store_is_silent(self):
        python = self.start_held("""
try:
    with ckpt.Job(url) as job, job.begin(["a"]) as pending:
        job.save_part(pending.ticket, "a", "source")
except KeyboardInterrupt:
    print("interrupted")
""")
        self.held.rule = lambda exchange: exchange.stall()
        python.send_signal(signal.SIGINT)
        self.expect_line(python, "interrupted")
        self.finish(python)


class ThreadsTest(HeldCase):
    def save_in_thread(self, job):
        pool = ThreadPoolExecutor(1)
        self.addCleanup(pool.shutdown, wait=False)
        future = pool.submit(job.save, self.source)
        self.gate.wait_until_reached()
        return future

    def test_calls_release_the_gil(self):
        # Reading the pipe blocks the library, with no hook that would let Python run meanwhile.
        python = self.start_python("""
def write():
    with open("options", "w") as pipe:
        pipe.write("{}")

os.mkfifo("options")
threading.Thread(target=write).start()
ckpt.Job(url, {"config_file": "options"}).close()
""")
        self.assertEqual(python.wait(PATIENCE_S), 0)

    def test_other_threads_may_call_during_a_call(self):
        job = self.open({"endpoint": self.held.url})
        saving = self.save_in_thread(job)
        self.assertIsNone(job.latest())
        self.gate.open()
        self.assertEqual(saving.result(PATIENCE_S).id, 1)

    def test_retention_spares_the_base_of_another_threads_save_and_no_more(self):
        gates = {2: Gate(), 3: Gate()}

        def rule(exchange):
            for number, gate in gates.items():
                if exchange.command == "PUT" and f"/chk-{number}/_manifest" in exchange.path:
                    gate.hold()
            exchange.reply()

        job = self.open_through(rule)
        pool = self.enterContext(ThreadPoolExecutor())
        for gate in gates.values():
            self.addCleanup(gate.open)
        job.save(self.source)
        (base_object,) = self.stored_keys("shared/")

        first = pool.submit(job.save_blob, b"needs no shared state", keep=1)
        gates[2].wait_until_reached()
        second = pool.submit(job.save, self.source)
        gates[3].wait_until_reached()
        garbage = base_object[:-8] + "0" * 8
        self.bucket.put(garbage, b"left by a failed save")
        gates[2].open()
        self.assertEqual(first.result(PATIENCE_S).id, 2)
        self.assertEqual(self.stored_keys("shared/"), [base_object])

        gates[3].open()
        self.assertEqual(second.result(PATIENCE_S), job.restore(self.target))
        self.assert_restored()

    def test_close_cancels_another_threads_call_and_refuses_later_ones(self):
        job = self.open({"endpoint": self.held.url})
        saving = self.save_in_thread(job)
        job.close()
        self.assert_nothing_committed()
        self.assertRaises(ckpt.CancelledError, saving.result, PATIENCE_S)
        for call in (job.latest, job.counters, lambda: job.begin("a")):
            self.assertRaisesRegex(ckpt.InvalidError, "the job is closed", call)

    def test_an_exception_from_progress_cancels_only_its_own_call(self):
        def progress(_done, _total):
            if threading.current_thread() is threading.main_thread():
                raise KeyError

        job = self.open({"endpoint": self.held.url}, progress=progress)
        saving = self.save_in_thread(job)
        self.assertRaises(KeyError, job.save, self.source, meta={"by": "main"})
        self.gate.open()
        self.assertEqual(saving.result(PATIENCE_S), job.latest())

    def test_a_call_waits_for_the_clean_up_of_an_interrupted_one(self):
        self.interrupt_and_then(ckpt.Job.counters)

    def test_so_does_opening_another_job(self):
        self.interrupt_and_then(lambda _job: self.open())

    def interrupt_and_then(self, next_call):
        """The exception comes while the store holds the clean-up."""
        cleaning = Gate()
        self.addCleanup(cleaning.open)

        def hold_all(exchange):
            cleaning.hold()
            exchange.reply()

        def interrupt(_done, _total):
            self.gate.wait_until_reached()
            self.held.rule = hold_all
            raise KeyError

        job = self.open({"endpoint": self.held.url}, progress=interrupt)
        with self.assertRaises(KeyError):
            job.save(self.source)
        cleaning.wait_until_reached()
        # Emptying the claim is the last step of the clean-up.
        claim = f"{self.prefix}/job/_claims/1"
        self.assertNotEqual(self.bucket.get(claim), b"")
        cleaning.open()
        next_call(job)
        self.assertEqual(self.bucket.get(claim), b"")
        self.assert_nothing_committed()


class LifetimeTest(HeldCase):
    def test_exit_during_a_daemon_threads_call_cleans_up(self):
        python = self.start_held("""
def save():
    try:
        ckpt.Job(url).save("source")
    except ckpt.CancelledError:
        pass

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
threading.Thread(target=save, daemon=True).start()
signal.sigwait([signal.SIGUSR1])
""")
        python.send_signal(signal.SIGUSR1)
        self.assertEqual(python.wait(PATIENCE_S), 0)
        self.assertEqual(self.finish(python), ("", ""))
        self.assert_nothing_committed()

    def test_an_exit_handler_may_save_and_what_is_pending_is_given_up(self):
        python = self.start_python("""
import atexit
job = ckpt.Job(url)
pending = job.begin(["a"])
job.save_part(pending.ticket, "a", "source")
atexit.register(job.save_blob, b"last words")
""")
        self.assertEqual(self.finish(python), ("", ""))
        self.assertEqual(self.stored_keys("chk-1/"), [])
        self.assertEqual(self.open().restore_blob().data, b"last words")

    def test_a_pending_checkpoint_that_is_dropped_is_given_up(self):
        removed = threading.Event()

        def rule(exchange):
            exchange.reply()
            if not self.stored_keys("chk-"):
                removed.set()

        proxy = self.proxy()
        pending = self.open({"endpoint": proxy.url}).begin(["a"])
        self.open().save_part(pending.ticket, "a", self.source)
        self.assertNotEqual(self.stored_keys("chk-"), [])
        proxy.rule = rule
        del pending
        self.assertTrue(removed.wait(PATIENCE_S))

    def test_a_forked_child_opens_its_own_job_and_leaves_the_parents_alone(self):
        program = """
with ckpt.Job(url) as job, job.begin(["a"]) as pending:
    if os.fork() == 0:
        try:
            job.latest()
        except ckpt.InvalidError as error:
            print(error)
        ckpt.Job(url).save_part(pending.ticket, "a", "source")
        sys.exit()
    print(os.wait()[1], pending.commit().id)
"""
        output, _ = self.finish(self.start_python(program))
        self.assertRegex(output, r"^the job was opened before a fork.*\n0 1\n$")
