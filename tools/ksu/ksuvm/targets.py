# SPDX-License-Identifier: GPL-2.0
"""The recipes of the top-level Makefile. See Documentation/ksu/developer/building.rst."""

import argparse
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from . import bench, deb, dumps, host, kernel, lint, overlay, packages, plans, recording, suite


def asked_route() -> kernel.Route | None:
    old, new = os.environ.get("FROM") or os.environ.get("SERIES"), os.environ.get("TO")
    return kernel.Route.parse(old, new) if old or new else None


def route() -> kernel.Route:
    return asked_route() or kernel.Route.parse(None, None)


def build() -> kernel.Build:
    return kernel.Build.parse(os.environ.get("SERIES"))


def number(name: str, default: int) -> int:
    text = os.environ.get(name) or str(default)
    if not re.fullmatch(r"[1-9][0-9]{0,5}", text):
        raise host.Error(f"{name}={text!r} is not a positive whole number", host.EXIT_USAGE)
    return int(text)


def rehearse(make_job: Callable[[kernel.Route, Path], Path]) -> int:
    """Run one job with its output as it is, and no count."""
    way = asked_route() or plans.upgrade()
    packages.need_for_guests(*overlay.supported())
    with tempfile.TemporaryDirectory(prefix="ksu-job-") as scratch:
        command = suite.rehearsal(way, make_job(way, Path(scratch)))
        with host.child("setpriv", "--pdeathsig=TERM", *command) as process:
            return process.wait()


def benchmark(words: list[str]) -> int:
    return bench.run(route(), words, number("TRIES", 3))


def bench_network(_: list[str]) -> int:
    return rehearse(lambda way, scratch: bench.copy_job("network", way, scratch))


def demo(_: list[str]) -> int:
    return rehearse(lambda way, scratch: suite.copy_job(plans.Step("memcached", way), scratch))


def record(_: list[str]) -> int:
    return recording.make(asked_route() or plans.upgrade())


def test(words: list[str]) -> int:
    usual = not words and not asked_route()
    return suite.run(plans.usual() if usual else plans.chosen(asked_route(), words))


def test_all(_: list[str]) -> int:
    return suite.run(plans.full(), resumable=True)


def soak(_: list[str]) -> int:
    updates = number("UPDATES", 100)
    orders = f"--append=soak.updates={updates} soak.seed={number('SEED', 1)}"
    options = (orders, f"--timeout={600 + 150 * updates}")
    return suite.run([plans.Step("soak", asked_route() or plans.upgrade(), options=options)])


def test_data(_: list[str]) -> int:
    asked = os.environ.get("SERIES")
    return dumps.make_test_data([build().series] if asked else dumps.series_without_image())


def debs(_: list[str]) -> int:
    build = kernel.Build.parse(os.environ.get("SERIES"), kernel.DEBIAN)
    revision = number("REVISION", 1)
    for path in [deb.commands(deb.OUTPUT), *deb.kernel_packages(build, revision, deb.OUTPUT)]:
        print(path.relative_to(host.CHECKOUT))
    return 0


def test_deb(words: list[str]) -> int:
    old = os.environ.get("FROM") or os.environ.get("SERIES")
    builds = (kernel.Build.parse(x, kernel.DEBIAN) for x in (old, os.environ.get("TO") or old))
    return deb.rehearse(kernel.Route(*builds), words, os.environ.get("SUITE"))


def fuzz(_: list[str]) -> int:
    return dumps.fuzz(build().series, os.environ.get("TIME") or "1200")


def run_lint(names: list[str]) -> int:
    """The debug configuration compiles the most, so it stands for its series."""
    *older, newest = overlay.supported()
    usual = [*map(kernel.Build, older), kernel.Build(newest, "debug")]
    return lint.run([build()] if os.environ.get("SERIES") else usual, names)


def check(_: list[str]) -> int:
    """Lint and test, with one count for both."""
    try:
        failures = ["lint"] if run_lint([]) else []
    except host.Error as error:
        failures = [f"lint: {error}"]
    return suite.run(plans.usual(), failures)


def patch(_: list[str]) -> int:
    series = build().series
    path = host.CHECKOUT / f"ksu-{series}.patch"
    path.write_bytes(overlay.diff(series))
    print(path.name)
    return 0


def objects(names: list[str]) -> int:
    tree = kernel.Tree(build())
    with tree.grafted():
        tree.configure()
        tree.make(*([tree.target(name) for name in names] or ["."]))
    return 0


def kernels(_: list[str]) -> int:
    for built in dict.fromkeys(kernel.pair(route())):
        print(built.release, built.image)
    return 0


def tree(_: list[str]) -> int:
    tree = kernel.Tree(build())
    with tree.grafted():
        print(tree.source)
    return 0


TARGETS = {
    "bench": benchmark,
    "bench-network": bench_network,
    "check": check,
    "deb": debs,
    "demo": demo,
    "fuzz": fuzz,
    "kernels": kernels,
    "lint": run_lint,
    "objects": objects,
    "patch": patch,
    "recording": record,
    "soak": soak,
    "test": test,
    "test-all": test_all,
    "test-data": test_data,
    "test-deb": test_deb,
    "tree": tree,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("words", nargs="*")
    args = parser.parse_args()
    os.chdir(host.CHECKOUT)
    return TARGETS[args.target](args.words)
