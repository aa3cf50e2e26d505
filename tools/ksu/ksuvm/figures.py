# SPDX-License-Identifier: GPL-2.0
"""Sum up the tries of make bench. Each part adds its medians and ratios to the result."""

import statistics
from collections.abc import Iterable
from typing import Any

PAUSED_PHASES = ["quiesce", "save", "jump", "boot", "restore"]

Json = dict[str, Any]


def spread(values: Iterable[float]) -> Json:
    ordered = sorted(values)
    return {"median": statistics.median(ordered), "min": ordered[0], "max": ordered[-1]}


def grouped(tries: list[Json], key: str) -> dict[Any, list[Json]]:
    return {one[key]: [other for other in tries if other[key] == one[key]] for one in tries}


def seconds_in(update: Json, phases: Iterable[str]) -> float:
    """Of a record of ksu-update."""
    return float(sum(x["duration_us"] for x in update["phases"] if x["name"] in phases) / 1e6)


def summarise(tries: list[Json]) -> Json:
    """Tries that differ in nothing but luck."""
    keys = [key for key in ("silence_s", "first_process_s", "throughput") if key in tries[0]]
    summary: Json = {key: spread(one[key] for one in tries) for key in keys}
    if updates := [one["update"] for one in tries if "update" in one]:
        summary["kept"] = updates[0]["kept"]
        summary["phases_s"] = {
            phase: statistics.median(seconds_in(update, [phase]) for update in updates)
            for phase in PAUSED_PHASES
        }
    return summary


def slope(seconds: dict[int, float]) -> float:
    """In seconds for each GiB."""
    sizes = [mib / 1024 for mib in seconds]
    return statistics.linear_regression(sizes, list(seconds.values())).slope


def pause(result: Json, tries: list[Json]) -> None:
    methods = result["methods"] = {
        method: {mib: summarise(same) for mib, same in grouped(some, "mib").items()}
        for method, some in grouped(tries, "method").items()
    }

    def paused(method: str) -> dict[int, float]:
        return {mib: sum(one["phases_s"].values()) for mib, one in methods[method].items()}

    floor = result["floor"] = summarise(grouped(tries, "method")["kexec"])
    slopes = result["seconds_per_gib"] = {
        "criu": slope({mib: one["silence_s"]["median"] for mib, one in methods["criu"].items()}),
        "ksu": slope(paused("ksu")),
        "ksu_huge": slope(paused("ksu_huge")),
    }
    largest = methods["ksu"][max(methods["ksu"])]
    kept = [one for one in tries if "update" in one]
    result["ratios"] |= {
        "pause_to_floor": largest["silence_s"]["median"] / floor["silence_s"]["median"],
        "slope_to_criu": slopes["ksu"] / slopes["criu"],
        "huge_slope_to_criu": slopes["ksu_huge"] / slopes["criu"],
        "throughput_after_to_before": statistics.median(one["throughput"] for one in kept),
        "image_to_kept": largest["kept"]["image_bytes"] / largest["kept"]["memory_bytes"],
    }


def units(result: Json, tries: list[Json]) -> None:
    result["units"] = summarise(tries)
    phases = result["units"]["phases_s"]
    seconds = phases["quiesce"] + phases["save"] + phases["restore"]
    result["ratios"]["units_to_floor"] = seconds / result["floor"]["silence_s"]["median"]


def scale(result: Json, tries: list[Json]) -> None:
    result["scale"] = {}
    for kind, some in grouped(tries, "kind").items():
        counts = {count: summarise(same) for count, same in grouped(some, "count").items()}
        few, many = (x["phases_s"]["save"] + x["phases_s"]["restore"] for x in counts.values())
        result["scale"][kind] = counts
        result["ratios"][f"ten_times_the_{kind}"] = many / few


def containers(result: Json, tries: list[Json]) -> None:
    """The loader replays the networks in the phase boot, so what they add to that counts too."""
    counts = {count: summarise(same) for count, same in grouped(tries, "count").items()}
    result["containers"] = counts
    none, few, many = (
        sum(one["phases_s"][phase] for phase in ("quiesce", "save", "boot", "restore"))
        for one in counts.values()
    )
    boot = counts[0]["phases_s"]["boot"]
    result["ratios"] |= {
        "ten_times_the_containers": (many - boot) / (few - boot),
        "ten_times_the_containers_added": (many - none) / (few - none),
    }


def idle(result: Json, tries: list[Json]) -> None:
    kernels = grouped(tries, "ksu")
    result["idle"] = {}
    for loop in (key for key in tries[0] if key != "ksu"):
        on, off = (spread(one[loop] for one in kernels[ksu]) for ksu in (True, False))
        result["idle"][loop] = {"with_ksu": on, "without": off}
        result["ratios"][f"{loop}_to_without_ksu"] = on["median"] / off["median"]


PARTS = {"pause": pause, "units": units, "scale": scale, "containers": containers, "idle": idle}
