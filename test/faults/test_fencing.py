"""Requests that are held up or lost cannot harm a later owner, or a later use of an id."""

from proxy import FAULTS, Exchange, Gate
from stage import LAST_GOOD, Content, StageCase

NEWER = Content()


def is_delete(exchange):
    return exchange.command == "DELETE" or "delete" in exchange.entry.query


def writes_claim(exchange):
    return exchange.command == "PUT" and exchange.entry.key.split("/")[-1].isdigit()


def writes_task_record(exchange):
    return exchange.command == "PUT" and bool(exchange.entry.header("x-amz-meta-ckpt-token"))


class PausedOwnerTest(StageCase):
    def take_over_during(self, picks, *call):
        """Hold the old owner's requests that `picks` selects, until the witness has acquired."""
        gate = Gate()
        self.stage.inject(picks, lasting=lambda exchange: (gate.hold(), exchange.reply()))
        self.host.start(*call)
        gate.wait_until_reached()
        self.witness("acquire")
        return gate

    def assert_superseded(self, gate):
        gate.open()
        self.assertIn("superseded", self.host.fails("conflict", "join"))

    def test_commit_never_succeeds_or_becomes_the_latest(self):
        for number, successor_saves in enumerate([False, True], 1):
            with self.subTest(successor_saves):
                self.host("acquire")
                latest, content = self.host.save(10 * number, LAST_GOOD), LAST_GOOD
                self.host.claim(100 * number)
                self.host.write(NEWER)
                gate = self.take_over_during(Exchange.is_commit, "finalize")
                if successor_saves:
                    latest, content = self.witness.save(10 * number + 1, NEWER), NEWER
                    self.witness("retain", 1)
                self.assert_superseded(gate)
                self.witness.assert_restores(self.job, latest, content)

    def test_dispose_that_has_passed_its_check_deletes_nothing(self):
        self.host("acquire")
        pointer = self.host.save(1, LAST_GOOD)
        self.assert_superseded(self.take_over_during(writes_claim, "dispose", pointer))
        self.witness.assert_restores(self.job, pointer, LAST_GOOD)

    def test_retention_that_has_passed_its_check_deletes_nothing(self):
        self.host("acquire")
        older = self.host.save(1, LAST_GOOD)
        self.host.save(2, NEWER)
        self.assert_superseded(self.take_over_during(writes_claim, "retain", 1))
        self.witness.assert_restores(older, older, LAST_GOOD)

    def test_dispose_past_the_point_of_no_return_is_finished_first(self):
        self.host("acquire")
        older = self.host.save(1, LAST_GOOD)
        gate = self.take_over_during(is_delete, "dispose", self.host.save(2, NEWER))
        self.witness.assert_restores(self.job, older, LAST_GOOD)
        self.witness.fails("conflict", "claim", 2)
        gate.open()
        self.host.join()
        self.witness.assert_restores(self.job, older, LAST_GOOD)

    def test_task_checkpoint_is_neither_created_nor_replaced(self):
        self.host = self.stage.host(hedge="false")  # A dropped attempt leaves the outcome unknown.
        self.host("acquire")
        self.assert_superseded(self.take_over_during(writes_task_record, "write_task", "a", "old"))
        self.witness("write_task", "a", "new")

        self.host("acquire")
        self.host("write_task", "a", "kept")
        self.assert_superseded(self.take_over_during(writes_task_record, "write_task", "a", "old"))
        self.assertEqual(self.witness("read_task", "a"), "kept")


class ReusedIdTest(StageCase):
    def test_id_is_refused_while_a_delete_may_still_land(self):
        pointer = self.host.save(1, LAST_GOOD)
        self.stage.inject(is_delete, FAULTS["late"])
        self.host("dispose", pointer)
        self.assertIn("retired", self.host.fails("conflict", "claim", 1))

        pointer = self.host.save(2, NEWER)
        self.stage.proxy.deliver_postponed()
        self.witness.assert_restores(self.job, pointer, NEWER)

    def test_id_is_free_after_a_clean_dispose(self):
        self.host("dispose", self.host.save(1, LAST_GOOD))
        self.witness.assert_restores(self.job, self.host.save(1, NEWER), NEWER)
