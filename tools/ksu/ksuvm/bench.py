# SPDX-License-Identifier: GPL-2.0
"""Run the benchmark of the pause, and sum its tries up. See Documentation/ksu/pause.rst."""

import json
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import host, kernel, packages, suite

RESULT = host.CHECKOUT / "bench.json"
PLOT = host.CHECKOUT / "bench.svg"
SIZES_MIB = [64, 512, 2048]
PAUSED_PHASES = ["quiesce", "save", "jump", "boot", "restore"]

Json = dict[str, Any]


def measure(route: kernel.Route, plan: Json) -> list[Json]:
    with tempfile.TemporaryDirectory(prefix="ksu-job-") as scratch:
        job = Path(shutil.copytree(host.TOOLS / "bench/pause", Path(scratch, "pause")))
        (job / "plan.json").write_text(json.dumps(plan))
        if status := subprocess.run(suite.rehearsal(route, job), check=False).returncode:
            raise host.Error("the benchmark did not finish", status)
        return [json.loads(line) for line in (job / "tries.json").read_text().splitlines()]


def spread(values: Iterable[float]) -> Json:
    ordered = sorted(values)
    return {"median": statistics.median(ordered), "min": ordered[0], "max": ordered[-1]}


def summarise(tries: list[Json]) -> Json:
    """The tries of one method at one size."""
    keys = [key for key in ("silence_s", "first_process_s", "throughput") if key in tries[0]]
    summary: Json = {key: spread(one[key] for one in tries) for key in keys}
    if "kept" in tries[0]:
        phases = {x: statistics.median(one["phases_s"][x] for one in tries) for x in PAUSED_PHASES}
        summary |= {"phases_s": phases, "kept": tries[0]["kept"]}
    return summary


def slope(seconds: dict[int, float]) -> float:
    """In seconds for each GiB."""
    sizes = [mib / 1024 for mib in seconds]
    return statistics.linear_regression(sizes, list(seconds.values())).slope


def ratios(methods: dict[str, dict[int, Json]]) -> Json:
    def silences(method: str) -> dict[int, float]:
        return {mib: one["silence_s"]["median"] for mib, one in methods[method].items()}

    def paused(method: str) -> dict[int, float]:
        return {mib: sum(one["phases_s"].values()) for mib, one in methods[method].items()}

    largest = max(methods["ksu"])
    ksu = methods["ksu"][largest]
    return {
        "pause_to_floor": silences("ksu")[largest] / statistics.median(silences("kexec").values()),
        "slope_to_criu": slope(paused("ksu")) / slope(silences("criu")),
        "huge_slope_to_criu": slope(paused("ksu_huge")) / slope(silences("criu")),
        "throughput_after_to_before": ksu["throughput"]["median"],
        "image_to_kept": ksu["kept"]["image_bytes"] / ksu["kept"]["memory_bytes"],
    }


def run(route: kernel.Route, sizes: list[int], count: int) -> int:
    packages.need("python3-matplotlib")
    tries = measure(route, {"mib": sizes, "tries": count})
    methods = {
        method: {
            mib: summarise([one for one in tries if (one["method"], one["mib"]) == (method, mib)])
            for mib in sizes
        }
        for method in dict.fromkeys(one["method"] for one in tries)
    }
    result = {"kernels": str(route), "ratios": ratios(methods), "methods": methods, "tries": tries}
    RESULT.write_text(json.dumps(result, indent=1) + "\n")
    host.run(host.TOOLS / "bench/plot", RESULT, PLOT)
    print(*(f"{name:28}{ratio:.3f}" for name, ratio in ratios(methods).items()), sep="\n")
    print(RESULT.name, PLOT.name)
    return 0
