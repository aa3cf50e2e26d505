# SPDX-License-Identifier: GPL-2.0
"""How "make test" counts."""

import unittest

from ksuvm import ktap

# Output, exit status, and the expected numbers passed, failed and skipped.
CASES = [
    ("1..3|ok 1 a|not ok 2 b|ok 3 c # SKIP why", 1, (1, 1, 1)),
    ("ok 1 a|ok 2 b|1..2", 0, (2, 0, 0)),
    ("1..1|  1..2|  ok 1 x|  ok 2 y|# not ok 1 z|ok 1 a", 0, (1, 0, 0)),
    ("1..1|not ok 1 a # SKIP", 0, (0, 1, 0)),
    ("1..2|ok 1 a", 0, (1, 1, 0)),
    ("1..1|ok 1 a|ok 2 b", 0, (2, 1, 0)),
    ("ok 1 a", 0, (1, 1, 0)),
    ("1..1|ok 1 a", 125, (1, 1, 0)),
    ("1..1|ok 1 a|Bail out!", 0, (1, 1, 0)),
    ("1..0 # SKIP why", 0, (0, 0, 1)),
    ("okay", 0, (1, 0, 0)),
    ("okay", 4, (0, 1, 0)),
]


class Counting(unittest.TestCase):
    def test_cases(self):
        for output, status, expected in CASES:
            with self.subTest(output=output, status=status):
                tally = ktap.Tally()
                tally.add("job", output.split("|"), status)
                self.assertEqual(str(tally), "{} passed, {} failed, {} skipped".format(*expected))
