# SPDX-License-Identifier: GPL-2.0
"""What "make test" repeats, and what "make test-all" remembers. No guest is booted."""

import contextlib
import io
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from ksuvm import history, host, kernel, passes, plans, suite

ROUTE = kernel.Route.parse(None, None)
PASS = suite.Outcome(["1..2", "ok 1 a", "ok 2 b # SKIP"], 0)
FAIL = suite.Outcome(["1..1", "not ok 1 a"], 1)
CRASH = suite.Outcome(["ksu-vm: QEMU itself crashed"], host.EXIT_QEMU_FAULT)


class Runs(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.inputs = {}
        self.enterContext(mock.patch.dict("os.environ", KSU_CACHE=str(self.scratch)))
        self.enterContext(mock.patch.object(kernel, "pair"))
        self.enterContext(mock.patch.object(host, "JOBS", 1))
        self.enterContext(mock.patch.object(suite, "copy_job", return_value=self.scratch))
        self.enterContext(
            mock.patch.object(suite, "inputs", lambda step: self.inputs.get(step.name, step.name))
        )

    def summary(self, outcomes, resumable=False):
        """Each job ends as its list says, and must be tried exactly that often."""
        plan = [plans.Step(name, ROUTE) for name in outcomes]
        with (
            mock.patch.object(suite, "attempt", lambda step, *_: outcomes[step.name].pop(0)),
            contextlib.redirect_stdout(io.StringIO()) as output,
        ):
            suite.run(plan, resumable=resumable)
        self.assertFalse(any(outcomes.values()))
        lines = output.getvalue().replace(f" ({ROUTE})", "").splitlines()
        return [line for line in lines if not line.startswith("# job")]

    def test_every_repeat_is_shown(self):
        self.assertEqual(
            self.summary({"a": [CRASH, CRASH, PASS]}),
            ["REPEATED a: ksu-vm: QEMU itself crashed"] * 2 + ["1 passed, 0 failed, 1 skipped"],
        )

    def test_only_the_emulators_fault_is_repeated(self):
        outcomes = {
            "own status": [suite.Outcome([], host.EXIT_QEMU_FAULT)],
            "failed first": [CRASH._replace(lines=FAIL.lines + CRASH.lines)],
            "kernel": [CRASH._replace(status=host.EXIT_BROKEN)],
        }
        self.assertEqual(self.summary(outcomes)[-1], "0 passed, 3 failed, 0 skipped")

    def test_goes_on_with_what_has_failed_or_changed(self):
        self.summary({"same": [PASS], "changed": [PASS], "failed": [FAIL]}, resumable=True)
        self.inputs["changed"] = "otherwise"
        self.assertEqual(
            self.summary({"same": [], "changed": [PASS], "failed": [PASS]}, resumable=True),
            ["# 2 of 3 jobs are left", "3 passed, 0 failed, 3 skipped"],
        )

    def test_usual_run_remembers_nothing(self):
        self.summary({"a": [PASS]}, resumable=True)
        self.summary({"a": [PASS]})

    def test_contents_count_and_places_do_not(self):
        digests = []
        for name, text in [("a", "1"), ("b", "1"), ("c", "2")]:
            (self.scratch / name).mkdir()
            (self.scratch / name / "file").write_text(text)
            digests.append(passes.contents(self.scratch / name))
        self.assertEqual(digests[0], digests[1])
        self.assertNotEqual(digests[0], digests[2])


class Plans(unittest.TestCase):
    def test_usual_crosses_series_from_the_release_and_carries_what_only_the_newest_has(self):
        routes = {step.name: step.route for step in plans.usual()}
        self.assertEqual(set(routes), {word.partition("/")[0] for word in plans.USUAL})
        self.assertEqual(routes[plans.PROGRAMS], ROUTE)
        old, new = routes[plans.RELEASE_JOB]
        self.assertTrue(old.commit.startswith(history.RELEASE))
        self.assertNotEqual(old.series, new.series)
        self.assertEqual(new, ROUTE.new)

    def test_full_has_every_job(self):
        self.assertLessEqual(set(plans.jobs()), {step.name for step in plans.full()})

    def test_update_from_a_commit_is_to_todays_kernel(self):
        route = kernel.Route.parse("6.1-debug@HEAD", None)
        self.assertEqual(route.old, kernel.Build("6.1", "debug", history.resolve("HEAD")))
        self.assertEqual(route.new, kernel.Build("6.1", "debug"))
