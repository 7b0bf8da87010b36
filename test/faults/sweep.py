"""Runs a scenario once for each pair of a request and a fault.

An undisturbed run shows which requests there are. They go in parallel and have random names, so
each is known by its kind, which leaves those out, and by how many of that kind came before it.
"""

import re
import threading
import traceback
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from proxy import FAULTS, Exchange
from stage import CallFailed, Stage, check

PARALLEL_TRIALS = 6  # Most of a trial is waiting.
# A trial is repeated with the next deadline if it timed out before it reached the fault.
DEADLINES_MS = (400, 1600, 6400)


def kind_of(request):
    query = request.query
    words = [request.method, request.key or query.get("prefix", "")]
    words += sorted(query.keys() & {"delete", "uploads", "uploadId", "delimiter"})
    words += [f"part {query['partNumber']}"] if "partNumber" in query else []
    words += [name for name in ("if-none-match", "x-amz-trailer") if request.header(name)]
    # Use only the end of the range, because a retry starts later but ends at the same byte.
    words += [f"up to {end}" for end in (request.header("range") or "").split("-")[1:]]
    return re.sub("[0-9a-f]{12,}", "*", " ".join(words))


@dataclass(frozen=True, order=True)
class Target:
    """A request of the undisturbed run."""

    kind: str
    nth: int
    has_body: bool = field(compare=False, repr=False)
    reply: str = field(compare=False, repr=False)  # "object", "document", "error" or "".

    def sends_document(self):
        return self.kind.startswith("POST") and "uploads" not in self.kind


def discover(scenario_type):
    targets, seen, lock = [], Counter(), threading.Lock()

    def record(exchange):
        kind, reply = kind_of(exchange.entry), exchange.forward()
        is_object = exchange.command == "GET" and exchange.entry.key
        what = "error" if reply.status >= 300 else "object" if is_object else "document"
        with lock:
            targets.append(Target(kind, seen[kind], bool(exchange.body), what * bool(reply.body)))
            seen[kind] += 1
        exchange.answer(reply)

    with Stage() as stage:
        scenario = scenario_type(stage, stage.host(**scenario_type.options))
        scenario.prepare()
        stage.rule = record
        scenario.act()
        stage.heal()
        scenario.check_outcome(None)
    check.assertTrue(targets)
    return sorted(targets)


@dataclass(frozen=True)
class Fault:
    """The target request gets the fault `name`.

    If `rest` is set, later requests get that fault: all of them with `is_outage`, or else those of
    the target's kind.
    """

    name: str
    rest: str = ""
    is_outage: bool = False
    statuses: tuple[str, ...] = ("ok",)
    suits: Callable[[Target], object] = field(default=lambda _: True, repr=False)


# The plugin gives up early, with "unreachable", on a store that has never answered.
GAVE_UP = ("timed_out", "unreachable")
SUITS = {
    "conflict": lambda target: "if-none-match" in target.kind,
    "error_in_200": Target.sends_document,
    "error_in_200_after": Target.sends_document,
    "reset_early": lambda target: target.has_body,
    "flip_request": lambda target: target.has_body and target.kind.startswith("PUT"),
    "cut_reply": lambda target: target.reply,
    "stall_reply": lambda target: target.reply,
    "cut_document": lambda target: target.reply == "document",
    "flip_reply": lambda target: target.reply == "object",  # Listings have no checksum.
}
REFUSALS = {"denied": ("denied",), "no_bucket": ("rejected",), "foreign_404": ("rejected",)}
LASTING_STATUSES = REFUSALS | {
    "flip_reply": ("damaged",),
    "flip_request": ("rejected",),
    "cut_document": ("rejected",),
    "conflict": ("conflict", *GAVE_UP),  # AWS never completes an upload after this refusal.
}
# Not swept: the plugin handles these just like slow_down and internal_error_after.
ALIKE = ("internal_error", "bad_gateway", "request_timeout")


def transient(name):
    return Fault(name, suits=SUITS.get(name, Fault.suits))


def lasting(name, rest=None, is_outage=False):
    """A fault that persists. The call may still succeed, if it does not need that request."""
    rest = rest or name
    failures = LASTING_STATUSES.get(rest, GAVE_UP)
    statuses = ("ok", "outcome_unknown", *failures)
    return Fault(name, rest, is_outage, statuses, SUITS.get(name, Fault.suits))


TRANSIENT = [transient(name) for name in FAULTS if name not in (*REFUSALS, *ALIKE)]
# A store may parse a document before it checks its digest, and no client retries bad XML. Batch
# deletes are left out, because MinIO never checks their digest.
GARBLED = Fault(
    "flip_request",
    statuses=("ok", "rejected"),
    suits=lambda target: target.sends_document() and "delete" not in target.kind,
)
LASTING = [
    *map(lasting, ["denied", "slow_down", "reset_after", "late", "error_in_200", "cut_document"]),
    *map(lasting, ["flip_request", "flip_reply", "conflict", "foreign_404"]),
    lasting("no_bucket", is_outage=True),
    lasting("stall", is_outage=True),
    lasting("reset_after", "reset", is_outage=True),
    lasting("reset_after", "denied", is_outage=True),
]
KILLS = [Fault(name, "reset", True, ("died",)) for name in ("kill_before", "kill_after")]
ALL_FAULTS = [*TRANSIENT, GARBLED, *LASTING, *KILLS]


def kill_after(exchange, host):
    """Kill the host even if forward() fails, or it would survive a trial that expects its death."""
    try:
        exchange.forward()
    finally:
        host.kill()


class Injector:
    """The proxy's rule in one trial."""

    def __init__(self, target, fault, host):
        self.target, self.fault, self.has_fired = target, fault, False
        self._to_skip = target.nth
        self._lock = threading.Lock()
        self._rules = FAULTS | {
            "": Exchange.reply,
            "kill_before": lambda _: host.kill(),
            "kill_after": lambda exchange: kill_after(exchange, host),
        }

    def __call__(self, exchange):
        is_of_kind = kind_of(exchange.entry) == self.target.kind
        name = ""
        with self._lock:
            if self.has_fired and (is_of_kind or self.fault.is_outage):
                name = self.fault.rest
            elif is_of_kind:
                self.has_fired = self._to_skip == 0
                self._to_skip -= 1
                name = self.fault.name * self.has_fired
        self._rules[name](exchange)


def trial(scenario_type, target, fault, deadline_ms):
    """Run one trial and check the scenario's promises. Gives whether the fault fired."""
    is_lasting = bool(fault.rest) and fault not in KILLS
    options = {"stall_timeout": "1s" if is_lasting else "300ms"} if "stall" in fault.name else {}
    if options and (is_lasting or target.sends_document()):
        options["timeout"] = "8s"  # The plugin waits half of this for a silent completion.
    with Stage() as stage:
        host = stage.host(**scenario_type.options, **options)
        scenario = scenario_type(stage, host)
        scenario.prepare()
        stage.rule = injector = Injector(target, fault, host)
        patient_ms, failure = host.deadline_ms, None
        host.deadline_ms = deadline_ms if is_lasting else patient_ms
        try:
            scenario.act()
        except CallFailed as error:
            failure = error
        host.deadline_ms = patient_ms
        stage.heal()
        stage.proxy.deliver_postponed()

        if injector.has_fired:
            # On a busy machine, the deadline may come before a refusal does.
            statuses = fault.statuses + ("timed_out",) * is_lasting
            check.assertIn(failure.status if failure else "ok", statuses, failure)
        try:
            scenario.check_outcome(failure)
        except AssertionError as error:
            log = "\n".join(f"{kind_of(each)}: {each.store_status}" for each in stage.proxy.log)
            raise AssertionError(
                f"after {failure or 'success'}, and these requests:\n{log}"
            ) from error
        return injector.has_fired


def run(scenario_type, target, fault):
    """Run the trial for `target` and `fault`. Gives a report if it failed, or else None."""
    try:
        if not any(trial(scenario_type, target, fault, each) for each in DEADLINES_MS):
            # Some requests occur only in a slow run. Fail only if a new run has this one too.
            check.assertNotIn(target, discover(scenario_type), "the fault never fired")
    except Exception:
        return f"{target}\n{fault}\n{traceback.format_exc(limit=-3)}"
    return None


def sweep(scenario_type, faults, one_in=1):
    """Run all trials.

    With `one_in`, each request gets only that share of the faults, in rotation.
    """
    pairs = [
        (target, fault)
        for row, target in enumerate(discover(scenario_type))
        for column, fault in enumerate(fault for fault in faults if fault.suits(target))
        if re.search(scenario_type.swept, target.kind) and (row + column) % one_in == 0
    ]
    check.assertTrue(pairs)
    with ThreadPoolExecutor(PARALLEL_TRIALS) as pool:
        reports = list(filter(None, pool.map(lambda pair: run(scenario_type, *pair), pairs)))
    print(f"# {scenario_type.__name__}: {len(pairs)} trials")
    if reports:
        check.fail(f"{len(reports)} of {len(pairs)} trials failed:\n\n" + "\n".join(reports))
