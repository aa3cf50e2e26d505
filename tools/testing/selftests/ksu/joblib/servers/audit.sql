-- SPDX-License-Identifier: GPL-2.0
-- For pgbench, which gives up on the division by zero if the books disagree.
SELECT 1 / (count(DISTINCT total) = 1)::int FROM (
	SELECT sum(tbalance) AS total FROM pgbench_tellers UNION ALL
	SELECT sum(bbalance) FROM pgbench_branches UNION ALL
	SELECT coalesce(sum(delta), 0) FROM pgbench_history) totals;
