# SPDX-License-Identifier: GPL-2.0
"""AppArmor's policy. None of these profiles is in a file."""

import subprocess
from pathlib import Path

from ksujob import expect
from ksujob.support import JOB, read, spawn

APPARMOR = Path("/sys/kernel/security/apparmor")
SECRET, OTHER = JOB / "secret", JOB / "other"


def profile(name, rules="", flags=""):
    return f"profile {name} {flags} {{ file, signal, unix, {rules} }}\n"


def compiled(text, *options):
    command = ["apparmor_parser", "--quiet", "--skip-cache", "--stdout", *options]
    return subprocess.check_output(command, input=text.encode())


def load(text, *options, namespace=APPARMOR):
    """All the profiles of `text` are in one blob."""
    (namespace / ".replace").write_bytes(compiled(text, *options))


def profiles():
    return sorted(read(APPARMOR / "profiles").splitlines())


def may_read(name, path):
    command = ["aa-exec", "--profile", name, "cat", path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0 or "cat: " in result.stderr, result
    return result.returncode == 0


def a_confined_process_is_still_denied():
    SECRET.write_text("secret")
    load(profile("confined", f"deny {SECRET} r,"))
    script = f"while read -r _; do cat {SECRET} || echo denied; done"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    shell = spawn("aa-exec", "--profile=confined", "sh", "-c", script, **pipes)
    for _ in range(2):
        yield
        shell.stdin.write(b"\n")
        expect(shell.stdout.readline(), b"denied\n")


def the_policy_keeps_its_history():
    OTHER.write_text("other")
    load(profile("kept") + profile("replaced", f"deny {SECRET} r,") + profile("removed"))
    load(profile("replaced", f"deny {OTHER} r,"))
    (APPARMOR / ".remove").write_text("removed")
    load(profile("lenient", flags="flags=(complain)"))
    load(profile("parent", "^old { file, }") + profile("sibling"))
    load(profile("lone-parent"))
    load(profile("lone-parent//hat"))
    load(profile("lone-parent", f"deny {OTHER} r,"))

    load(profile("named"), "--namespace=by-option")
    load(profile(":by-name:named"))
    for name in "by-directory", "by-directory/namespaces/inner":
        namespace = APPARMOR / "policy/namespaces" / name
        namespace.mkdir()
        load(profile("inside"), namespace=namespace)

    before = profiles()
    assert {"lenient (complain)", "lone-parent//hat (enforce)"} <= set(before), before
    for _ in range(2):
        yield
        expect(profiles(), before)
        expect((may_read("replaced", SECRET), may_read("replaced", OTHER)), (True, False))
        assert not may_read("lone-parent", OTHER)


CASES = [a_confined_process_is_still_denied, the_policy_keeps_its_history]
