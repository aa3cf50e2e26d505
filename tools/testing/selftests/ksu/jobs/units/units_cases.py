# SPDX-License-Identifier: GPL-2.0
"""The order of the cases. Each builds on the units that the earlier ones have left."""

import advice
import plan
import policy
import updates

LAST_CASES = [*policy.CASES, *advice.CASES, updates.units_start, *plan.CASES, *updates.CASES]
