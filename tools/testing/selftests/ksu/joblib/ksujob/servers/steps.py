# SPDX-License-Identifier: GPL-2.0
"""What the guest does in each boot."""

import json
import os
import pickle
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ksujob import expect, system
from ksujob.servers.catalog import all_servers
from ksujob.servers.common import DOCUMENTS, FILES, PASSWORD, USER, content
from ksujob.support import boot_id, sh

RELEASE = os.uname().release
STATE = Path("state.pickle")
LOG = Path("update.log")


def comment(text):
    print("".join(f"# {line}\n" for line in text.splitlines()), end="")


def sound(servers):
    return [server for server in servers if not server.failed]


def each(servers, step):
    """Take the step side by side. A server that fails drops out, and the others go on."""

    def attempt(server):
        try:
            getattr(server, step)()
        except Exception:
            server.failed = True
            comment(f"{server.name}: {traceback.format_exc()}\n{server.describe()}")

    start = time.monotonic()
    with ThreadPoolExecutor(len(servers)) as pool:
        list(pool.map(attempt, sound(servers)))
    comment(f"The step {step} took {time.monotonic() - start:.0f} s.")


def publish():
    """The files that the clients fetch, and their account."""
    for name in [*FILES, "secret"]:
        Path(DOCUMENTS, name).write_bytes(content(name))
    subprocess.run(["chpasswd"], input=f"{USER}:{PASSWORD}", text=True, check=True)


def check_system():
    command = ["systemctl", "is-system-running", "--wait"]
    state = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    assert state == "running\n", sh("systemctl", "--failed")


def check_autogroups(servers):
    """Where the scheduler has them, each service's session has its own."""
    paths = [Path(f"/proc/{server.pid}/autogroup") for server in sound(servers)]
    groups = [path.read_text() for path in paths if path.exists()]
    expect(sorted(groups), sorted(set(groups)))


def check_update(before, whole, target):
    command = ["ksu-update", "--status", "--wait"]
    status = subprocess.run(command, capture_output=True, text=True, check=False)
    comment(status.stdout + status.stderr)
    expect(status.returncode, 0)
    record = json.loads(sh("ksu-update", "--status", "--json"))
    # For make bench.
    print("# figures", json.dumps({"update": {key: record[key] for key in ("phases", "kept")}}))
    if whole:
        system.expect_carried(before)
    else:
        assert boot_id() not in before["boot"], "the boot id is the same"
    expect(f"/boot/vmlinuz-{RELEASE}", target)


def update_to(kernel):
    subprocess.run(["ksu-update", "--yes", kernel], stdout=LOG.open("w"), check=False)


def main(boot, updates, target, update, more=(), whole=True):
    """update() returns only if there was none, with the reason in LOG.

    Unless it carries the whole system, the next kernel boots.
    """
    sys.stdout.reconfigure(line_buffering=True)
    if boot == 1:
        servers = [*all_servers(), *more]
        print(f"KTAP version 1\n1..{len(servers)}")
        publish()
        sh("systemctl", "enable", "--now", "nftables")
        each(servers, "start")
        each(servers, "load")
    else:
        servers, *before = pickle.loads(STATE.read_bytes())
        check_update(*before)
        each(servers, "after_update")
    check_system()
    check_autogroups(servers)
    names = ", ".join(f"{server.name} {server.pid}" for server in sound(servers))
    comment(f"Linux {RELEASE}: {names}")
    if boot <= updates:
        each(servers, "before_update")
        STATE.write_bytes(pickle.dumps((servers, system.picture(), whole, target)))
        update()
        comment(LOG.read_text())
        sys.exit("Bail out! The update did not take place")
    each(servers, "unload")
    each(servers, "finish")
    for number, server in enumerate(servers, 1):
        print("not ok" if server.failed else "ok", number, server.name)
    sys.exit(int(sound(servers) != servers))
