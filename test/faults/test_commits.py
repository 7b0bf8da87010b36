"""A commit reports its true outcome, whatever happens to its request."""

from proxy import FAULTS, Exchange, Gate, Reply, refuse
from stage import LAST_GOOD, METADATA_IN_PARTS, MULTIPART, Content, StageCase

SINGLE_PUT = Content()
IN_PARTS = Content(metadata=MULTIPART)


class CommitTest(StageCase):
    def setUp(self):
        super().setUp()
        self.host = self.stage.host(**METADATA_IN_PARTS)

    def test_lost_reply_and_then_a_refusal_of_our_own_commit_is_success(self):
        for number, content in enumerate([SINGLE_PUT, IN_PARTS]):
            hits = self.stage.inject(Exchange.is_commit, FAULTS["reset_after"])
            pointer = self.host.save(number, content)
            self.assertEqual([hit.store_status for hit in hits[:1]], [200])
            self.assertGreater(len(hits), 1)
            self.witness.assert_restores(self.job, pointer, content)

    def test_lost_request_and_then_a_rivals_commit_is_a_conflict_that_deletes_nothing(self):
        def let_a_rival_win(exchange):
            self.bucket.put(exchange.entry.key, b"the rival's")
            FAULTS["reset"](exchange)

        for number, content in enumerate([SINGLE_PUT, IN_PARTS]):
            hits = self.stage.inject(Exchange.is_commit, let_a_rival_win)
            self.host.claim(number)
            self.host.write(content)
            self.host.fails("conflict", "finalize")
            self.host.fails("conflict", "dispose_on_failure")
            self.assertEqual(self.bucket.get(hits[0].key), b"the rival's")

    def test_409_or_a_412_for_an_absent_key_is_no_answer(self):
        for number, fault in enumerate([FAULTS["conflict"], refuse(412, "PreconditionFailed")]):
            hits = self.stage.inject(Exchange.is_commit, fault)
            self.witness.assert_restores(self.job, self.host.save(number, SINGLE_PUT), SINGLE_PUT)
            self.assertEqual([hit.store_status for hit in hits], [None, 200])

    def test_completion_succeeds_only_on_a_whole_result(self):
        faults = [FAULTS["error_in_200"], lambda exchange: exchange.answer(Reply(200, body=b" "))]
        hits = self.stage.inject(Exchange.is_commit, *faults, FAULTS["cut_document"])
        self.witness.assert_restores(self.job, self.host.save(1, IN_PARTS), IN_PARTS)
        self.assertGreater(len(hits), 3)

    def test_unfinalized_metadata_is_never_sent_as_a_commit(self):
        hits = self.stage.inject(Exchange.is_commit)
        self.host.claim(1)
        self.host.write(IN_PARTS)
        self.host("close_metadata")
        self.host("dispose_on_failure")

        gate = Gate()
        self.stage.inject(
            lambda exchange: "_metadata?partNumber" in exchange.path,
            lambda exchange: (exchange.forward(), gate.hold()),
        )
        self.host.claim(2)
        self.host.write(IN_PARTS)
        gate.wait_until_reached()
        self.host.kill()
        gate.open()
        self.stage.heal()
        self.assertEqual(hits, [])
        self.assertNotIn("_metadata", [key.split("/")[-1] for key in self.stage.keys(self.job)])
        self.witness.fails("not_found", "restore", self.job, self.stage.root)

    def test_store_that_ignores_conditions_is_refused_before_any_commit(self):
        def ignore_conditions(exchange):
            if exchange.command == "PUT":
                self.bucket.put(exchange.entry.key, exchange.read_body())
                exchange.answer(
                    Reply(200, [("ETag", self.bucket.head(exchange.entry.key)["etag"])])
                )
            else:
                exchange.reply()

        self.stage.rule = ignore_conditions
        for call in (
            ["claim", 1],
            ["claim", "savepoint"],
            ["write_task", "task", "data"],
            ["offer_snapshot", "data"],
        ):
            errors = self.host.fails("unsupported", *call)
            self.assertRegex(errors, "single_writer.*two writers could then overwrite")


class UnknownOutcomeTest(StageCase):
    def finalize_into_an_outage(self, which, fault):
        def begin_outage(exchange):
            self.stage.rule = FAULTS["denied"]  # A refusal ends the call without a wait.
            FAULTS[fault](exchange)

        self.host.claim(which)
        self.host.write(SINGLE_PUT)
        self.stage.inject(Exchange.is_commit, begin_outage)
        self.host.fails("outcome_unknown", "finalize")
        self.host.fails("outcome_unknown", "finalize")
        self.stage.heal()
        self.host.fails("outcome_unknown", "dispose_on_failure")
        return self.host.pointer

    def test_second_finalize_settles_it(self):
        for number, fault in enumerate(["reset", "reset_after", "late"]):
            for which in (number, "savepoint"):
                with self.subTest(fault=fault, which=which):
                    pointer = self.finalize_into_an_outage(which, fault)
                    self.host("finalize")
                    self.assertEqual(
                        self.stage.proxy.deliver_postponed(), [412] * (fault == "late")
                    )
                    self.witness.assert_restores(pointer, pointer, SINGLE_PUT)

    def test_commit_that_lands_after_a_dispose_is_no_checkpoint(self):
        last_good = self.witness.save(1, LAST_GOOD)
        for which in (2, "savepoint"):
            with self.subTest(which):
                pointer = self.finalize_into_an_outage(which, "late")
                self.witness("dispose", pointer)
                self.assertEqual(self.stage.proxy.deliver_postponed(), [200])
                self.host.fails("conflict", "finalize")
                self.witness.fails("not_found", "restore", pointer, self.stage.root)
                self.witness.assert_restores(self.job, last_good, LAST_GOOD)


class LateRequestTest(StageCase):
    def test_older_task_write_never_replaces_a_newer_one(self):
        # "ab" creates the task's record, and "ee" writes the same data twice.
        for older, newer in ("ab", "cd", "ee"):
            self.stage.inject(
                lambda exchange: exchange.command == "PUT" and exchange.entry.key.endswith(".1"),
                FAULTS["late"],
            )
            self.host("write_task", "task", older)
            self.host("write_task", "task", newer)
            self.assertEqual(self.stage.proxy.deliver_postponed(), [412])
            self.assertEqual(self.witness("read_task", "task"), newer)

    def test_state_that_lands_after_an_abort_is_incomplete_and_is_collected(self):
        gate = Gate()

        def hold_and_land(exchange):
            exchange.postpone()
            gate.hold()

        self.stage.inject(
            lambda exchange: exchange.is_state("PUT") and not exchange.entry.query, hold_and_land
        )
        self.host.claim(5)
        self.host.write(Content(streams=(*SINGLE_PUT.streams, MULTIPART)))
        gate.wait_until_reached()
        self.host("dispose_on_failure")
        gate.open()
        self.stage.heal()
        self.assertEqual(self.stage.proxy.deliver_postponed(), [200])

        pointer = self.witness.save(6, LAST_GOOD)
        self.assertEqual(self.witness("list"), "5:incomplete 6:complete")
        self.witness("collect")
        self.stage.assert_nothing_in(f"{self.job}/chk-5")
        self.witness.assert_restores(self.job, pointer, LAST_GOOD)
