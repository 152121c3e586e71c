import contextlib
import datetime
import decimal
import enum
import inspect
import json
import math
import pickle
import unittest

from support import Mission, Site, never, raising

from writ_client import (
    AlreadyApplied,
    ApprovalRequired,
    InvalidPayload,
    LimitReached,
    NotApplied,
    OutcomeUnknown,
    Refused,
    Writ,
    current_permit,
)


class Calls(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.site = Site()

    def setUp(self):
        self.mission = Mission(self.site, self)
        self.protect = self.mission.protect

    def test_a_permitted_call_runs_once_under_its_terms_and_is_on_record(self):
        writ, permits = self.mission.client(token=lambda: self.site.tokens["agent"]), []

        @writ.protect("refund", lambda p: p.pop("of"), id=lambda p: f"refund/{p['amount']}?", amount=25, run="chat", grant="day")
        def refund(amount: int, of: str = "orders"):
            """Refunds."""
            permits.append(current_permit())
            current_permit().cost = 11.5
            return of

        self.assertEqual(refund(20), "orders")
        self.assertEqual([(permit.amount, len(permit.idempotency_key)) for permit in permits], [(25, 32)])
        [call] = self.mission.calls()
        self.assertEqual(
            [call[key] for key in ("id", "runId", "requester", "outcome", "cost", "payload")],
            ["refund/20?", "chat", "agent", "applied", "12", {"amount": 20, "of": "orders"}],
        )
        self.assertEqual((refund.__doc__, str(inspect.signature(refund))), ("Refunds.", "(amount: int, of: str = 'orders')"))
        self.assertRaises(RuntimeError, current_permit)

    def test_refusals_are_typed_and_say_what_to_do_next(self):
        refund = self.protect("refund", "orders")
        self.assertRaisesRegex(Refused, "AUTHORITY_DENIED.*go through finance.*did not run", refund(never), amount=6000)
        with self.assertRaises(ApprovalRequired) as caught:
            refund(never)(amount=200)
        pending = pickle.loads(pickle.dumps(caught.exception))
        self.assertTrue(str(pending).endswith(f"{self.site.url}/requests/{pending.requests[0].id}"))
        self.site.answer("approve", pending)
        self.assertEqual(refund(lambda amount: "paid")(200), "paid")

        self.protect("ping", "orders")(lambda: "pong")()
        with self.assertRaisesRegex(LimitReached, "There will be room in") as caught:
            self.protect("ping", "orders")(never)()
        self.assertGreater(caught.exception.retry_after, 3000)

    def test_a_repeated_id_does_not_run_and_gets_the_result_only_if_it_was_kept(self):
        kept, private = self.protect("echo", "orders", id="a", keep_result=True), self.protect("echo", "orders", id="b")
        kept(lambda: {"word": "kept"})()
        private(lambda: {"word": "private"})()
        for protect, result in (kept, {"word": "kept"}), (private, None):
            with self.assertRaises(AlreadyApplied) as caught:
                protect(never)()
            self.assertEqual(caught.exception.result, result)
        journal = json.dumps(self.site.api("owner", f"{self.mission.path}/journal"))
        self.assertEqual(('"kept"' in journal, '"private"' in journal), (True, False))

    def test_an_exception_is_an_unknown_outcome_unless_it_is_the_functions_own_not_applied(self):
        echo = self.protect("echo", "orders")
        self.assertRaises(NotApplied, echo(raising(NotApplied())))
        self.assertRaises(KeyError, echo(raising(KeyError())))
        self.assertRaisesRegex(OutcomeUnknown, "Do not repeat", echo(never))
        self.assertRaises(KeyboardInterrupt, echo(raising(KeyboardInterrupt())), n=1)
        self.assertEqual(self.mission.outcomes(), ["not-applied", "unknown", "OUTCOME_UNKNOWN", "unknown"])

    def test_an_inner_calls_not_applied_or_refusal_does_not_speak_for_the_outer_call(self):
        outer = self.protect("echo", "orders")(self.protect("refund", "orders")(raising(NotApplied())))
        self.assertRaises(OutcomeUnknown, outer, amount=1)
        self.assertRaises(OutcomeUnknown, outer, amount=6000)
        self.assertEqual(self.mission.outcomes(), ["unknown", "not-applied", "unknown", "AUTHORITY_DENIED"])

    def test_only_a_hosts_report_of_a_success_sets_a_fact(self):
        def run_tests(failed):
            current_permit().failed = failed
            return {"passed": True}

        deploy = self.protect("deploy", "orders")(lambda: "deployed")
        self.mission.client(host_token=None).protect("test", "orders")(run_tests)(False)
        self.protect("test", "orders")(run_tests)(True)
        self.assertRaises(Refused, deploy)
        self.protect("test", "orders")(run_tests)(False)
        self.assertEqual(deploy(), "deployed")

    def test_an_agents_token_frees_no_budget_and_the_client_says_so(self):
        refund = self.mission.client(host_token=None).protect("refund", "orders")
        with self.assertLogs("writ_client") as logs:
            refund(lambda amount: setattr(current_permit(), "cost", 3))(20)
            self.assertRaises(NotApplied, refund(raising(NotApplied())), amount=30)
        self.assertRegex("\n".join(logs.output), "cost of 3.*full amount.*host_token.*\n.*on record as unknown")
        self.assertEqual([(c["outcome"], c.get("cost")) for c in self.mission.calls()], [("applied", "20"), ("unknown", None)])

    def test_the_payload_is_the_arguments_by_name(self):
        speed, connection = enum.StrEnum("Speed", ["fast"]).fast, object()

        class Shop:
            @self.protect("echo", "orders", ignore=["db"])
            def send(self, db, to, /, size=2**53 - 1, *rest, note=None, copy="all", **more):
                return db, to, size, rest, note, copy, more

        self.assertEqual(Shop().send(connection, ("é😀",)), (connection, ("é😀",), 2**53 - 1, (), None, "all", {}))
        got = Shop().send(connection, 0.1, -0.0, True, note=speed, copy=None, extra={"a": None})
        self.assertEqual(repr(got[1:]), repr((0.1, 0.0, (True,), speed, None, {"extra": {"a": None}})))
        self.assertEqual(
            [call["payload"] for call in self.mission.calls()],
            [
                {"to": ["é😀"], "size": 2**53 - 1, "rest": [], "copy": "all"},
                {"to": 0.1, "size": 0, "rest": [True], "note": "fast", "copy": None, "extra": {"a": None}},
            ],
        )
        self.assertRaisesRegex(InvalidPayload, "payload.to is given twice", Shop().send, connection, "ann", to="bob")

    def test_the_function_does_not_see_a_later_change(self):
        lines = [{"n": 1}]
        self.mission.begin = lambda forward, _: lines[0].update(n=2) or forward()
        self.assertEqual(self.protect("echo", "orders")(lambda lines: lines)(lines), [{"n": 1}])

    def test_what_json_would_change_is_refused_before_anything_is_sent(self):
        cycle = []
        cycle.append(cycle)
        echo = self.protect("echo", "orders")(never)
        for v in math.nan, math.inf, 2**53, 10**5000, b"", {1}, {1: 2}, datetime.date.min, decimal.Decimal(1), cycle:
            self.assertRaisesRegex(InvalidPayload, r"payload\.v\[0\]", echo, v=[v])
        self.assertRaisesRegex(InvalidPayload, "surrogate", echo, v="\ud83d" + "\ude00")
        self.assertRaises(ValueError, self.protect("echo", "orders", id="..")(never))
        self.assertRaises(TypeError, echo, "no such parameter")
        self.assertEqual(self.mission.seen, [])

    def test_a_result_that_cannot_be_sent_is_still_returned_and_the_call_finished(self):
        results = [object(), math.nan, "x" * (2 << 20), "\ud800", {1: 1, "1": 2}, None]
        echo = self.protect("echo", "orders", keep_result=True)(lambda i: results[i])
        for i, result in enumerate(results):
            self.assertIs(echo(i), result)
        self.assertEqual(self.mission.outcomes(), ["applied"] * len(results))

    def test_a_result_that_cannot_be_sent_does_not_slip_past_a_fact_that_restricts(self):
        def check(text):
            protect = Mission(self.site, self).protect
            deploy = protect("deploy", "orders")(lambda: "deployed")
            protect("test", "orders")(lambda: {"passed": True})()
            protect("echo", "orders")(lambda: None)()
            self.assertEqual(deploy(), "deployed")
            protect("echo", "orders")(lambda: {"secret": True, "text": text})()
            self.assertRaisesRegex(Refused, "saw-secret", deploy)

        for text in (object(), "x" * (2 << 20), {1: 1, "1": 2}):
            check(text)

    def test_nothing_gets_to_act_after_its_call(self):
        def stream():
            yield never()

        async def later():
            never()

        echo = self.protect("echo", "orders")
        self.assertRaisesRegex(TypeError, "generator", echo, stream)
        self.assertRaisesRegex(TypeError, "generator", echo, contextlib.contextmanager(stream))
        self.assertRaisesRegex(TypeError, "functools.wraps", echo, lambda *a, **k: None)
        self.assertRaisesRegex(TypeError, "functools.wraps", echo, lambda *args: None)
        self.assertRaisesRegex(TypeError, "generator", echo(lambda n: stream()), 1)
        self.assertRaisesRegex(TypeError, "coroutine", echo(lambda n: later()), 2)
        self.assertRaisesRegex(TypeError, "ignore has 'db'", self.protect("echo", "orders", ignore=["db"]), never)
        self.assertRaisesRegex(TypeError, "on_wait is async", self.protect("echo", "orders", on_wait=later), never)

    def test_a_wait_ends_with_an_approval_a_rejection_or_its_time(self):
        def answering(verb):
            def on_wait(pending):
                second = self.mission.seen.count("poll") + 2
                self.mission.poll = lambda forward, seen: (seen.nth == second and self.site.answer(verb, pending)) or forward()

            return self.protect("refund", "orders", wait_seconds=math.inf, on_wait=on_wait)

        self.assertEqual(answering("approve")(lambda amount: amount)(201), 201)
        self.assertRaisesRegex(Refused, "APPROVAL_REJECTED", answering("reject")(never), amount=202)
        self.assertRaises(ApprovalRequired, self.protect("refund", "orders", wait_seconds=0.3)(never), amount=203)
        self.assertEqual([o for o in self.mission.outcomes() if o != "APPROVAL_REQUIRED"], ["applied", "APPROVAL_REJECTED"])

    def test_settings_that_would_expose_a_token_are_refused(self):
        good = {"url": "https://writ.example", "mission": "m", "token": "secret"}
        urls = [{"url": "http://127.0.0.1.example"}, {"url": "https://a:secret@writ.example"}]
        for bad in *urls, {"token": "secret\n"}, {"token": None}, {"host_token": ""}:
            with self.assertRaises(ValueError) as caught:
                Writ(**good | bad)
            self.assertNotIn("secret", str(caught.exception))
        self.assertRaisesRegex(RuntimeError, "writ serve --dev", Writ.dev, "m", self.site.home)
