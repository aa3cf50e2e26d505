# SPDX-License-Identifier: GPL-2.0
"""The recipes of the top-level Makefile. See Documentation/ksu/building.rst."""

import argparse
import os

from . import host, kernel, lint, overlay, suite


def demo(series: str, _: list[str]) -> int:
    command = suite.rehearsal(series, host.TOOLS / "demo")
    os.execv(command[0], tuple(command))


def check(series: str, _: list[str]) -> int:
    """Lint and test, with one count for both."""
    try:
        failures = ["lint"] if lint.run(series, []) else []
    except host.Error as error:
        failures = [f"lint: {error}"]
    return suite.run(series, [], failures)


def patch(series: str, _: list[str]) -> int:
    path = host.CHECKOUT / f"ksu-{series}.patch"
    path.write_bytes(overlay.diff(series))
    print(path.name)
    return 0


def objects(series: str, names: list[str]) -> int:
    tree = kernel.Tree(series)
    with tree.grafted():
        tree.configure()
        tree.make(*([tree.target(name) for name in names] or ["."]))
    return 0


def kernels(series: str, _: list[str]) -> int:
    for built in dict.fromkeys(kernel.pair(series, series)):
        print(built.release, built.image)
    return 0


def tree(series: str, _: list[str]) -> int:
    tree = kernel.Tree(series)
    with tree.grafted():
        print(tree.source)
    return 0


TARGETS = {
    "check": check,
    "demo": demo,
    "kernels": kernels,
    "lint": lint.run,
    "objects": objects,
    "patch": patch,
    "test": suite.run,
    "tree": tree,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("words", nargs="*")
    args = parser.parse_args()
    os.chdir(host.CHECKOUT)
    series = overlay.check_series(os.environ.get("SERIES") or overlay.supported()[-1])
    return TARGETS[args.target](series, args.words)
