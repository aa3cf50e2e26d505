# SPDX-License-Identifier: GPL-2.0
"""Made-up units and logins, and what must hold for them after an update of the whole system."""

import json
import os
import signal
import socket
import stat
import subprocess
import time
from pathlib import Path

from ksujob import expect, system, wait_for
from ksujob.faults import expect_injected, fail_after
from ksujob.support import (
    JOB,
    NEXT,
    Case,
    Record,
    cgroup,
    ksu_json,
    ksu_update,
    memory,
    read,
    remember,
    sh,
    show,
)

USER, UID = "guest", 1500
STORE = (
    "import os, signal, socket; s = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM);"
    "s.connect(os.environ['NOTIFY_SOCKET']);"
    "socket.send_fds(s, [b'FDSTORE=1' + bytes([10]) + b'READY=1'], [0]); signal.pause()"
)
IDENTIFIER = 'a "\\" b'
UNIT_FILES = {
    "chatter.service": f"""[Service]
        ExecStart={JOB}/server chatter
        User=nobody
        IgnoreSIGPIPE=no
        SyslogIdentifier={IDENTIFIER}
        SyslogLevel=notice
        RuntimeDirectory=chatter""",
    "stammer.service": "[Service]\nExecStart=sh -c 'printf unfinished; exec sleep infinity'",
    "greeter.socket": """[Socket]
        ListenStream=127.0.0.1:7001
        ListenStream=/run/greeter/socket
        ListenFIFO=/run/greeter/fifo""",
    "abstract.socket": "[Socket]\nListenStream=@abstract",
    "greeter.service": f"[Service]\nExecStart={JOB}/server greeter",
    "abstract.service": f"[Service]\nExecStart={JOB}/server greeter",
    "echo.socket": "[Socket]\nListenStream=7002\nAccept=yes",
    "echo@.service": "[Service]\nExecStart=cat\nStandardInput=socket",
    "caller.service": f"[Service]\nExecStart={JOB}/caller",
    "storer.service": f"""[Service]
        Type=notify
        FileDescriptorStoreMax=1
        ExecStart=python3 -Sc "{STORE}\"""",
    "monitor.service": "[Service]\nExecStart=dbus-monitor --system interface=ksu.Test",
}
SERVICES = ["chatter", "stammer", "greeter", "abstract", "caller", "storer", "monitor"]
SOCKETS = ["greeter.socket", "abstract.socket", "echo.socket"]
KEPT_FILES = [
    "/run/chatter/pid",
    "/run/loose",
    "/run/lock/loose",
    "/dev/shm/loose",
    "/tmp/loose",
    f"/run/user/{UID}/loose",
    "/run/systemd/loose",
]
# A record of /run/utmp: USER_PROCESS, with a pid, a line, an id and a user.
UTMP = b"\7\0\0\0" + b"\1\0\0\0" + b"pts/9".ljust(32, b"\0") + b"ts/9" + USER.encode()
UTMP_SIZE = 384


def detach(*command: str) -> None:
    null = subprocess.DEVNULL
    subprocess.run(["setsid", "--fork", *command], stdin=null, stdout=null, stderr=null, check=True)


def session(name: str, *properties: str) -> str:
    options = [f"--property={name}" for name in properties]
    return sh("loginctl", "show-session", *options, name)


def log_in(script: str) -> Record:
    """The script gets a session of its own, and writes the pid that stays in it."""
    note = Path(f"/home/{USER}/login")
    note.unlink(missing_ok=True)
    detach("runuser", "--login", USER, "--command", f"{script} >{note}; exec sleep $LINGER")
    wait_for(lambda: note.exists() and read(note), "the login")
    pid = int(read(note))
    scope = cgroup(pid).rpartition("/")[2]
    return {"pid": pid, "scope": scope, "id": scope.removeprefix("session-").removesuffix(".scope")}


def stay_logged_in() -> Record:
    return log_in("LINGER=infinity; echo $$")


def describe(login: Record) -> str:
    return session(login["id"], "Name", "Leader", "Scope", "State", "Timestamp", "Service")


def set_up() -> None:
    for name, text in UNIT_FILES.items():
        Path("/etc/systemd/system", name).write_text(f"{text}\n")
    sh("systemctl", "unmask", "--quiet", "--no-reload", "systemd-journal-flush.service")
    sh("journalctl", "--flush")
    sh("useradd", "--create-home", f"--uid={UID}", USER)
    sh("systemctl", "start", *SOCKETS)
    sh("systemctl", "start", *SERVICES)
    detach("systemd-run", "--scope", "--unit=batch", "-pTasksMax=7", "sleep", "infinity")

    login, left = stay_logged_in(), log_in("LINGER=0; setsid sleep infinity & echo $!")
    wait_for(lambda: session(left["id"], "State") == "State=closing", "the session to be closing")
    instance = sh("systemctl", "list-units", "--plain", "--no-legend", "echo@*").split()[0]
    for path in KEPT_FILES:
        Path(path).write_text(path)
    with open("/run/utmp", "ab") as utmp:
        utmp.write(UTMP.ljust(UTMP_SIZE, b"\0"))

    services = [f"{name}.service" for name in SERVICES] + [instance]
    remember(
        login=login,
        left=left,
        sessions=[describe(login), describe(left)],
        pids={unit: int(show(unit, "MainPID")) for unit in services},
    )


def update() -> None:
    remember(system=system.picture())
    ksu_update(0, NEXT)


def journal(unit: str) -> list[Record]:
    fields = "--output-fields=MESSAGE,PRIORITY,SYSLOG_IDENTIFIER,_PID"
    lines = sh("journalctl", "--output=json", fields, f"_SYSTEMD_UNIT={unit}").splitlines()
    return [json.loads(line) for line in lines]


def every_line_is_logged_once() -> None:
    """Those that the chatter has written by now must all arrive."""
    since = time.monotonic() * 1e6

    def has_logged_in_every_way() -> bool:
        new = [x for x in journal("chatter.service") if int(x["__MONOTONIC_TIMESTAMP"]) > since]
        return len({entry["MESSAGE"].split()[0] for entry in new}) == 4

    wait_for(has_logged_in_every_way, "the chatter's next lines")
    entries = journal("chatter.service")
    expect({entry["_PID"] for entry in entries}, {str(memory()["pids"]["chatter.service"])})
    for way, priority, identifier in (
        ("stdout", "5", IDENTIFIER),
        ("stderr", "3", IDENTIFIER),
        ("syslog", "4", "chatter"),
        ("native", "7", None),
    ):
        own = [entry for entry in entries if entry["MESSAGE"].startswith(way)]
        numbers = sorted(int(entry["MESSAGE"].split()[1]) for entry in own)
        expect([(i, n) for i, n in enumerate(numbers) if i != n][:1], [])
        expect({(e["PRIORITY"], e.get("SYSLOG_IDENTIFIER")) for e in own}, {(priority, identifier)})


def a_roll_back_loses_no_line() -> None:
    fail_after("verify")
    expect_injected(ksu_json(1, NEXT), "verify")
    every_line_is_logged_once()


def units_are_kept() -> None:
    record = ksu_json(0, "--status", "--wait")
    expect((record["outcome"], record["warnings"]), ("updated", []))
    system.expect_carried(memory()["system"])
    pids = memory()["pids"]
    expect({unit: int(show(unit, "MainPID")) for unit in pids}, pids)
    expect(sh("systemctl", "list-units", "--failed", "--no-legend"), "")


def journal_is_whole() -> None:
    """Half a line has waited in journald's memory."""
    expect(journal("stammer.service"), [])
    sh("systemctl", "stop", "stammer.service")
    entries = wait_for(lambda: journal("stammer.service"), "the unfinished line")
    expect([entry["MESSAGE"] for entry in entries], ["unfinished"])
    expect(list(Path("/var/log/journal").glob("*/*.journal~")), [])


def runtime_files_are_kept() -> None:
    expect([read(path) for path in KEPT_FILES], KEPT_FILES)
    assert UTMP in Path("/run/utmp").read_bytes()
    assert os.path.ismount(f"/run/user/{UID}")
    directory = os.stat(f"/run/user/{UID}")
    expect((directory.st_uid, stat.S_IMODE(directory.st_mode)), (UID, 0o700))


def sockets_of(pid: int) -> set[str]:
    files = {os.path.realpath(path) for path in Path(f"/proc/{pid}/fd").iterdir()}
    return {file.rpartition("/")[2] for file in files if "socket:" in file}


def greeting(family: int, address: str | tuple[str, int]) -> int:
    with socket.socket(family) as client:
        client.connect(address)
        return int(client.recv(64))


def greetings() -> set[int]:
    tcp = greeting(socket.AF_INET, ("127.0.0.1", 7001))
    return {tcp, greeting(socket.AF_UNIX, "/run/greeter/socket")}


def socket_units_have_the_same_sockets() -> None:
    pids = memory()["pids"]
    expect(sh("systemctl", "is-active", *SOCKETS).split(), ["active"] * len(SOCKETS))
    expect(len(sockets_of(pids["greeter.service"]) & sockets_of(1)), 2)
    expect(len(sockets_of(pids["abstract.service"]) & sockets_of(1)), 1)
    expect(greetings(), {pids["greeter.service"]})
    expect(greeting(socket.AF_UNIX, "\0abstract"), pids["abstract.service"])
    Path("/run/greeter/fifo").write_text("through the FIFO\n")
    wait_for(
        lambda: "through the FIFO" in [entry["MESSAGE"] for entry in journal("greeter.service")],
        "the greeter's line",
    )


def no_connection_was_refused() -> None:
    wanted = f"{system.kernel_start()}: old new {memory()['pids']['greeter.service']}"
    note = Path("/run/caller")
    wait_for(lambda: note.exists() and read(note) == wanted, "the caller's answers")


def systemd_still_stores_the_descriptor() -> None:
    expect(show("storer.service", "NFileDescriptorStore"), "1")


def the_monitor_still_hears_the_bus() -> None:
    sh("dbus-send", "--system", "/", "ksu.Test.Afterwards")
    wait_for(
        lambda: any("Afterwards" in entry["MESSAGE"] for entry in journal("monitor.service")),
        "the monitor to tell of the signal",
    )


def logins_are_kept() -> None:
    facts = memory()
    expect([describe(facts["login"]), describe(facts["left"])], facts["sessions"])
    for login in facts["login"], facts["left"]:
        expect(show(login["scope"], "ControlGroup"), cgroup(login["pid"]))
    assert f"user@{UID}.service" in facts["system"]["units"], facts["system"]
    expect((show("batch.scope", "ActiveState"), show("batch.scope", "TasksMax")), ("active", "7"))


def socket_starts_its_service_again() -> None:
    sh("systemctl", "stop", "--quiet", "greeter.service")
    expect(greetings(), {int(show("greeter.service", "MainPID"))})


def logging_out_ends_the_session() -> None:
    facts, new = memory(), stay_logged_in()
    assert new["id"] not in (facts["login"]["id"], facts["left"]["id"]), new
    assert "systemd-logind.service" in read(f"/run/systemd/transient/{facts['login']['scope']}")
    for login in facts["login"], facts["left"], new:
        os.kill(login["pid"], signal.SIGKILL)
    wait_for(lambda: not sh("loginctl", "list-sessions", "--no-legend"), "the sessions to end")
    wait_for(
        lambda: not sh("systemctl", "list-units", "--no-legend", "session-*.scope"),
        "their scopes to go",
    )


AFTER_UPDATE: list[Case] = [
    units_are_kept,
    every_line_is_logged_once,
    journal_is_whole,
    runtime_files_are_kept,
    socket_units_have_the_same_sockets,
    no_connection_was_refused,
    systemd_still_stores_the_descriptor,
    the_monitor_still_hears_the_bus,
    logins_are_kept,
    socket_starts_its_service_again,
    logging_out_ends_the_session,
]
