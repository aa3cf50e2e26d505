# SPDX-License-Identifier: GPL-2.0
"""Run the parts of make bench. See Documentation/ksu/admin/pause.rst.

Each part is a job that prints its tries as lines of JSON, after MARK.
"""

import json
import shutil
import tempfile
from pathlib import Path

from . import figures, host, kernel, packages, plans, suite
from .figures import Json

RESULT = host.CHECKOUT / "bench.json"
PLOT = host.CHECKOUT / "bench.svg"
MARK = "# figures "
SIZES_MIB = [64, 512, 2048]


def copy_job(part: str, route: kernel.Route, scratch: Path) -> Path:
    if part == "units":
        return suite.copy_job(plans.Step("servers", route), scratch)
    job = Path(shutil.copytree(host.TOOLS / "bench" / part, scratch / part))
    shutil.copytree(plans.SELFTESTS / "joblib/ksujob", job / "ksujob")
    for source in job.glob("*.c"):
        host.run("cc", "-O2", "-Wall", "-o", source.with_suffix(""), source)
    return job


def measure(part: str, route: kernel.Route, count: int) -> list[Json]:
    if part == "idle":
        route = kernel.Route(kernel.Build(route.new.series), kernel.Build(route.new.series, "off"))
    with tempfile.TemporaryDirectory(prefix="ksu-job-") as scratch:
        job = copy_job(part, route, Path(scratch))
        (job / "plan.json").write_text(json.dumps({"mib": SIZES_MIB, "tries": count}))
        outcome = suite.watch(plans.Step(part, route), suite.rehearsal(route, job), live=True)
    if outcome.status:
        raise host.Error(f"the part {part} did not finish", outcome.status)
    return [json.loads(line.removeprefix(MARK)) for line in outcome.lines if line.startswith(MARK)]


def chosen_parts(words: list[str]) -> list[str]:
    chosen = {word for word in ",".join(words).split(",") if word} or set(figures.PARTS)
    if unknown := sorted(chosen - set(figures.PARTS)):
        message = f"there is no part {unknown[0]!r}; there are: {', '.join(figures.PARTS)}"
        raise host.Error(message, host.EXIT_USAGE)
    if "units" in chosen and "pause" not in chosen:
        raise host.Error("the part units needs the floor of the part pause", host.EXIT_USAGE)
    return [part for part in figures.PARTS if part in chosen]


def run(route: kernel.Route, words: list[str], count: int) -> int:
    """The results are written after each part, so that a failure costs only its own."""
    parts = chosen_parts(words)
    packages.need_for_guests(route.old.series, route.new.series)
    packages.need("python3-matplotlib")
    result: Json = {"kernels": str(route), "ratios": {}, "tries": {}}
    for part in parts:
        result["tries"][part] = measure(part, route, count)
        figures.PARTS[part](result, result["tries"][part])
        RESULT.write_text(json.dumps(result, indent=1) + "\n")
        if part == "pause":
            host.run(host.TOOLS / "bench/plot", RESULT, PLOT)
    print(*(f"{name:36}{ratio:.3f}" for name, ratio in result["ratios"].items()), sep="\n")
    print(RESULT.name, *([PLOT.name] if "pause" in parts else []))
    return 0
