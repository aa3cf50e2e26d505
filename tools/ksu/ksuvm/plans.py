# SPDX-License-Identifier: GPL-2.0
"""Which tests run between which kernels."""

from typing import NamedTuple

from . import history, host, kernel, overlay

SELFTESTS = host.CHECKOUT / "tools/testing/selftests/ksu"
PROGRAMS = "selftests"
TOOL_TESTS = "tools"
RELEASE_JOB = "release"
# What fits into the time of "make test", the longest first so that both cores end together.
USUAL = """
    release selftests command uefi
    tools/config_test tools/image_test tools/ktap_test tools/suite_test tools/Graft tools/Hook
    tools/BadInput tools/Emulator tools/test_makes_the_tree tools/test_porting_guide
    tools/Hunks tools/layers_test
""".split()


class Step(NamedTuple):
    """A job, the tools' tests or the selftests. Of the last two, it may name some programs."""

    name: str
    route: kernel.Route
    programs: str = ""
    options: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.name} ({self.route})"


def jobs() -> list[str]:
    return sorted(path.parent.name for path in SELFTESTS.glob("jobs/*/run*"))


def upgrade() -> kernel.Route:
    return kernel.Route.parse(overlay.supported()[0], overlay.supported()[-1])


def from_release(route: kernel.Route) -> kernel.Route:
    commit = route.old.commit or history.resolve(history.RELEASE)
    return route._replace(old=route.old._replace(commit=commit))


def step(name: str, route: kernel.Route) -> Step:
    return Step(name, from_release(route) if name == RELEASE_JOB else route)


def is_tool_test(word: str) -> bool:
    return word.startswith(f"{TOOL_TESTS}/")


def chosen(route: kernel.Route | None, words: list[str]) -> list[Step]:
    """Each word names a job, the tools' tests, or an area or a program of the selftests.

    With no route, the one job whose old kernel is a build of its own is the one to cross series.
    """
    asked = [word.removeprefix("jobs/") for word in ",".join(words).split(",") if word]
    names = [PROGRAMS, *jobs(), TOOL_TESTS]
    newest = kernel.Route.parse(None, None)
    steps = [
        step(name, route or (upgrade() if name == RELEASE_JOB else newest))
        for name in dict.fromkeys(asked or names)
        if name in names
    ]
    tests = [word.removeprefix(f"{TOOL_TESTS}/") for word in asked if is_tool_test(word)]
    if tests and TOOL_TESTS not in asked:
        steps.append(Step(TOOL_TESTS, route or newest, ",".join(tests)))
    programs = [word for word in asked if word not in names and not is_tool_test(word)]
    if programs and PROGRAMS not in asked:
        steps.insert(0, Step(PROGRAMS, route or newest, ",".join(programs)))
    return steps


def usual() -> list[Step]:
    return chosen(None, USUAL)


def full() -> list[Step]:
    plain = [kernel.Build(series) for series in overlay.supported()]
    debug = kernel.Build(plain[-1].series, "debug")
    crossing = [kernel.Route(old, new) for old in plain for new in plain if old != new]
    within = [kernel.Route(build, build) for build in plain]
    ordinary = [name for name in (PROGRAMS, *jobs()) if name != RELEASE_JOB]
    steps = [*usual(), Step(TOOL_TESTS, upgrade())]
    steps += [Step(name, route) for route in crossing for name in ordinary]
    steps += [step(name, route) for route in within for name in (PROGRAMS, RELEASE_JOB)]
    steps += [Step(name, kernel.Route(debug, debug)) for name in ordinary]
    steps += [Step(PROGRAMS, kernel.Route(plain[-1], debug))]
    steps += [Step(PROGRAMS, kernel.Route(debug, plain[-1]))]
    return list(dict.fromkeys(steps))
