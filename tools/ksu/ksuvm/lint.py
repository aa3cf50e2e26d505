# SPDX-License-Identifier: GPL-2.0
"""Static checks. Each takes the files to check and returns what it has against them."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import host, kernel, overlay, packages

PACKAGES = ["perl", "python3-docutils", "python3-venv", "shellcheck", "sparse"]
# Debian 12 has no ruff, and a mypy from before Python 3.11's library.
PYTHON_TOOLS = ["mypy==2.4.1", "ruff==0.17.5"]

# Which of checkpatch's rules cannot hold for which files.
EXEMPTIONS = {
    # User space lacks what these advise.
    r"tools/.*": "ENOSYS PREFER_DEFINED_ATTRIBUTE_MACRO SSCANF_TO_KSTRTO STRCPY VOLATILE",
    # It does not see the ASSERT_EQ() around a sscanf(), and takes words for function names.
    r"tools/testing/.*": "EMBEDDED_FUNCTION_NAME NAKED_SSCANF",
    # It takes the & after a pasted token for a binary operator, and misreads a static_assert().
    r"include/ksu/engine/kind\.h": "CONSTANT_COMPARISON SPACING",
    # The macro defines a variable and a function, and has to be followed by a semicolon.
    r"include/ksu/engine/slot\.h": "MACRO_WITH_FLOW_CONTROL MULTISTATEMENT_MACRO_USE_DO_WHILE",
    # It reads the labels of an assembler macro as C.
    r"arch/x86/include/asm/ksu\.h": "SPACING",
    # Attributes cannot stand in parentheses.
    r"include/ksu/image/manifest\.h": "COMPLEX_MACRO",
    # A hook is part of one big patch, not a commit of its own.
    r"patches/.*": "COMMIT_LOG_LONG_LINE COMMIT_MESSAGE DIFF_IN_COMMIT_MSG MISSING_SIGN_OFF",
    # The data_race() is upstream's, and its comment lies outside the hunk.
    r"patches/.*-task-limits\.patch": "DATA_RACE",
    # The schema's macros expand to declarations and initialisers, each using some arguments.
    r"include/ksu/image/schema\.h|kernel/ksu/image/schema\.c": """
        COMPLEX_MACRO MACRO_ARG_UNUSED MACRO_WITH_FLOW_CONTROL MULTISTATEMENT_MACRO_USE_DO_WHILE
        TRAILING_SEMICOLON
    """,
    # The command looks for this message, so the caller's pr_fmt() must not change it.
    r"include/ksu/engine/restore\.h": "PREFER_PR_LEVEL",
    # It stands in for the kernel's types and allocators.
    r"tools/ksu/image/shim\.h": "MACRO_ARG_UNUSED NEW_TYPEDEFS",
    # It takes the if in the argument of DEFINE_FREE() for a statement.
    r"include/ksu/compat/core\.h": "SUSPECT_CODE_INDENT",
    # The manifest states how many CPUs a kernel was built for.
    r"include/ksu/compat/features\.h": "NR_CPUS",
    # The stubs for CONFIG_KSU=n drop their arguments.
    r"include/linux/ksu.*\.h": "MACRO_ARG_UNUSED",
}
# Sparse objects to these headers of the kernel's own, whoever uses them.
NOT_OURS = re.compile(
    r"(include/linux/(io_uring_types|sched/signal|signalfd)|io_uring/slist)\.h:\d+:\d+: "
    r"|\S+: note: in included file"
)
SPHINX_ONLY = re.compile(r'Unknown (directive type "(toctree|kernel-doc)"|.* role "(doc|ref)")')
# The tails whose hosts do not even compile without their option.
HOST_OPTIONS = {
    "kernel/ksu_tail_acct.c": "CONFIG_BSD_PROCESS_ACCT",
    "kernel/ksu_tail_taskstats.c": "CONFIG_TASKSTATS",
}


def complaints(*command: host.Arg, env: dict[str, str] | None = None) -> tuple[int, list[str]]:
    result = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        env=env,
        check=False,
    )
    return result.returncode, result.stdout.splitlines()


def on_failure(*command: host.Arg) -> list[str]:
    status, lines = complaints(*command)
    return (lines or [f"{command[0]}: status {status}"]) if status else []


def language(name: str) -> str:
    """A file's suffix, or for a script without one the suffix that it would have."""
    with open(name, errors="replace") as file:
        head = file.read(200)
    if re.match(r"#!.*python", head):
        return ".py"
    if re.match(r"#!.*\b(ba|da)?sh\b", head) or "\n# shellcheck shell=" in head:
        return ".sh"
    return Path(name).suffix


def clean_mark(name: str, *context: object) -> Path:
    """Exists once a slow check has passed this very text, in any checkout."""
    return host.cache("lint") / host.digest(name, Path(name).read_bytes(), context)


def checkpatch(_: list[kernel.Build], names: list[str]) -> list[str]:
    script = overlay.pristine(overlay.supported()[-1]) / "scripts/checkpatch.pl"

    def check(name: str) -> list[str]:
        command = [str(script), "--no-tree", "--terse", "--quiet", "--no-summary", "--show-types"]
        for pattern, rules in EXEMPTIONS.items():
            if re.fullmatch(pattern, name):
                command.append(f"--ignore={','.join(rules.split())}")
        # By the name that git knows it by, a patch would be taken for a source file.
        command += [f"./{name}"] if name.endswith(".patch") else ["--file", name]
        mark = clean_mark(name, command)
        found = [] if mark.exists() else on_failure(*command)
        if not found:
            mark.touch()
        return found

    with ThreadPoolExecutor(host.JOBS) as pool:
        return [line for lines in pool.map(check, names) for line in lines]


def is_configured_out(tree: kernel.Tree, name: str) -> bool:
    """Whether this file can be built only with an option that is off."""
    options = (tree.objects / ".config").read_text().split()
    if name in HOST_OPTIONS:
        return f"{HOST_OPTIONS[name]}=y" not in options
    path = Path(name)
    makefile = tree.files.get(str(path.with_name("Makefile")))
    rule = rf"obj-\$\((\w+)\) .* {path.stem}\.o\b"
    match = re.search(rule, makefile.data.decode()) if makefile else None
    return bool(match and f"{match[1]}=y" not in options)


def compile_strictly(tree: kernel.Tree, names: list[str], only: tuple[str, ...]) -> list[str]:
    """The diagnostics that start with one of these prefixes, or all if the build fails."""
    targets = sorted({tree.target(name) for name in names if not is_configured_out(tree, name)})
    if not targets:
        return []
    # The compiler warns only when it runs.
    for target in targets:
        (tree.objects / target).unlink(missing_ok=True)
    command = tree.command("--silent", "--keep-going", "--output-sync", "W=1", "C=2", *targets)
    # Sparse cannot follow guard() in older series, so it checks the locking in the newest.
    if tree.series != overlay.supported()[-1]:
        command.append("CF=-Wno-context")
    status, lines = complaints(*command, env=kernel.kbuild_environment())
    lines = [re.sub(r"^\.\./\S*", lambda path: os.path.normpath(path[0][3:]), x) for x in lines]
    return [x for x in lines if status or (x.startswith(only) and not NOT_OURS.match(x))]


def check_in_tree(build: kernel.Build, names: list[str]) -> list[str]:
    """Of a kernel file with a tail of KSU's, only what concerns KSU's files counts."""
    if not set(names) & set(overlay.sources()):
        return []
    tree = kernel.Tree(build)
    headers = {name: file for name, file in tree.inputs().items() if name.endswith(".h")}
    context = host.digest(tree.family, tree.options, headers)
    marks = {name: clean_mark(name, context) for name in names if name in tree.inputs()}
    names = [name for name, mark in marks.items() if not mark.exists()]
    if not names:
        return []
    tails = overlay.tails()
    ours = tuple(f"{name}:" for name in overlay.sources())
    with tree.grafted():
        tree.configure()
        # The decompressor needs the header that comes with that object.
        tree.make("prepare", "init/version-timestamp.o")
        found = compile_strictly(tree, [name for name in names if name not in tails], ("",))
        found += compile_strictly(tree, [name for name in names if name in tails], ours)
    # A complaint about a header, or from make, could be due to any of the files.
    blamed = {line.partition(":")[0] for line in found if not line.startswith(" ")}
    if blamed <= set(names):
        for name in set(names) - blamed:
            marks[name].touch()
    return found


def sparse_and_warnings(builds: list[kernel.Build], names: list[str]) -> list[str]:
    return [f"{build}: {line}" for build in builds for line in check_in_tree(build, names)]


def shellcheck(_: list[kernel.Build], names: list[str]) -> list[str]:
    return on_failure("shellcheck", "--format=gcc", "--external-sources", *names)


def python_tool(name: str) -> list[host.Arg]:
    def install(stage: Path) -> None:
        host.say(f"installing {' and '.join(PYTHON_TOOLS)} in the cache")
        host.run(sys.executable, "-m", "venv", stage)
        host.run(stage / "bin/python", "-m", "pip", "install", "--quiet", *PYTHON_TOOLS)

    venv = host.cached(host.cache("python") / host.digest(sys.version, PYTHON_TOOLS), install)
    return [venv / "bin/python", "-m", name]


def ruff(_: list[kernel.Build], names: list[str]) -> list[str]:
    options = ["--quiet", "--no-cache", "--output-format=concise"]
    return on_failure(*python_tool("ruff"), "check", *options, *names)


def mypy(_: list[kernel.Build], names: list[str]) -> list[str]:
    """Scripts go by their base names, so each job of a benchmark is checked apart."""
    groups: dict[Path | None, set[Path]] = {}
    for path in (Path(x) for x in names if not re.search(r"/(tests|testing|package/test)/", x)):
        job = path.parent if "bench" in path.parts else None
        groups.setdefault(job, set(job.glob("*.py")) if job else set()).add(path)
    command = [*python_tool("mypy"), f"--cache-dir={host.cache('mypy')}", "--scripts-are-modules"]
    return [x for group in groups.values() for x in on_failure(*command, *sorted(group))]


def docutils(_: list[kernel.Build], names: list[str]) -> list[str]:
    found = []
    for name in names:
        status, lines = complaints("/usr/bin/rst2pseudoxml", "--report=2", name, os.devnull)
        found += [x for x in lines if status or (x.startswith(name) and not SPHINX_ONLY.search(x))]
    return found


CHECKS: list[tuple[Callable[[list[kernel.Build], list[str]], list[str]], tuple[str, ...]]] = [
    (checkpatch, (".c", ".h", ".S", ".patch")),
    (sparse_and_warnings, (".c",)),
    (shellcheck, (".sh",)),
    (ruff, (".py",)),
    (mypy, (".py",)),
    (docutils, (".rst",)),
]


def expand(words: list[str]) -> list[str]:
    """The files that these words name, or that lie under them."""
    names = set()
    for word in words:
        path = Path(word).resolve()
        if not path.exists() or not path.is_relative_to(host.CHECKOUT):
            raise host.Error(f"{word} is not in this checkout", host.EXIT_USAGE)
        for file in [path, *path.rglob("*")]:
            name = str(file.relative_to(host.CHECKOUT))
            ignored = re.match(r"\.git/|debs/|ksu-.*\.patch$", name) or overlay.LITTER.search(name)
            if file.is_file() and not file.is_symlink() and not ignored:
                names.add(name)
    return sorted(names)


def run(builds: list[kernel.Build], words: list[str]) -> int:
    languages = {name: language(name) for name in expand(words or ["."])}
    packages.need(*PACKAGES)
    failed = False
    for check, suffixes in CHECKS:
        if names := [name for name, suffix in languages.items() if suffix in suffixes]:
            found = check(builds, names)
            title = check.__name__.replace("_", " ")
            print(*found, f"{title}: {'FAILED' if found else 'clean'}", sep="\n", flush=True)
            failed |= bool(found)
    return int(failed)
