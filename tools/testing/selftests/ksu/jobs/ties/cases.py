# SPDX-License-Identifier: GPL-2.0
"""Made-up units and logins, and what must hold for them after an update."""

import json
import os
import signal
import socket
import stat
import subprocess
from pathlib import Path

from ksujob import expect, wait_for
from ksujob.support import (
    JOB,
    NEXT,
    UNCARRIED,
    Case,
    Gate,
    Record,
    boot_id,
    cgroup,
    ksu_json,
    ksu_update,
    memory,
    read,
    remember,
    sh,
    show,
    start_transient,
)

USER, UID = "guest", 1500
# journald escapes these in its notes. It garbles what is not ASCII when it restarts.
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
    # It would bind its name before the restore.
    "early.socket": "[Unit]\nDefaultDependencies=no\n[Socket]\nListenStream=@early\n"
    "[Install]\nWantedBy=sockets.target",
    "greeter.service": f"[Service]\nExecStart={JOB}/server greeter",
    "early.service": f"[Service]\nExecStart={JOB}/server greeter",
    "echo.socket": "[Socket]\nListenStream=7002\nAccept=yes",
    "echo@.service": "[Service]\nExecStart=cat\nStandardInput=socket",
    "caller.service": f"[Service]\nExecStart={JOB}/caller",
    "bystander.service": "[Unit]\nDefaultDependencies=no\n"
    "[Service]\nExecStart=sleep infinity\nRuntimeDirectory=bystander",
}
SERVICES = ["chatter", "stammer", "greeter", "early", "caller"]
SOCKETS = ["greeter.socket", "early.socket", "echo.socket"]
KEPT_FILES = [
    "/run/chatter/pid",
    "/run/loose",
    "/run/lock/loose",
    "/dev/shm/loose",
    "/tmp/loose",
    f"/run/user/{UID}/loose",
]
DROPPED_FILES = ["/run/bystander/state", "/run/reboot-required", "/run/systemd/stale"]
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
    sh("systemctl", "enable", "--quiet", "--no-reload", "early.socket")
    sh("systemctl", "start", *SOCKETS, "bystander.service")
    sh("systemctl", "start", *SERVICES)
    detach("systemd-run", "--scope", "--unit=batch", "-pTasksMax=7", "sleep", "infinity")

    login, left = stay_logged_in(), log_in("LINGER=0; setsid sleep infinity & echo $!")
    wait_for(lambda: session(left["id"], "State") == "State=closing", "the session to be closing")
    instance = sh("systemctl", "list-units", "--plain", "--no-legend", "echo@*").split()[0]
    for path in KEPT_FILES + DROPPED_FILES:
        Path(path).write_text(path)
    with open("/run/utmp", "ab") as utmp:
        utmp.write(UTMP.ljust(UTMP_SIZE, b"\0"))

    services = [f"{name}.service" for name in SERVICES] + [instance]
    remember(
        login=login,
        left=left,
        sessions=[describe(login), describe(left)],
        pids={unit: int(show(unit, "MainPID")) for unit in services},
        units=[*services, login["scope"], left["scope"], "batch.scope"],
    )


def keep(*more: str) -> list[str]:
    return ["--yes", *(f"--unit={unit}" for unit in [*memory()["units"], *more])]


def update() -> None:
    remember(boot_id=boot_id())
    ksu_update(0, *keep(), NEXT)


def stateful_ties_block() -> None:
    store = (
        "import os, signal, socket; s = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM);"
        "s.connect(os.environ['NOTIFY_SOCKET']);"
        "socket.send_fds(s, [b'FDSTORE=1\\nREADY=1'], [0]); signal.pause()"
    )
    options = "-pType=notify", "-pFileDescriptorStoreMax=1"
    start_transient("storer.service", *options, "python3", "-Sc", store)
    pid = start_transient("listener.service", "dbus-monitor", "--system")
    wait_for(lambda: Path(f"/proc/{pid}/fd/3").is_socket(), "dbus-monitor to connect")

    record = ksu_json(3, "--dry-run", *keep("storer.service", "listener.service"), NEXT)
    blockers = {blocker["unit"]: blocker["message"] for blocker in record["blockers"]}
    expect(sorted(blockers), ["listener.service", "storer.service"])
    assert "stored in systemd" in blockers["storer.service"], blockers
    assert "D-Bus" in blockers["listener.service"], blockers


def journal(unit: str) -> list[Record]:
    fields = "--output-fields=MESSAGE,PRIORITY,SYSLOG_IDENTIFIER,_PID"
    lines = sh("journalctl", "--output=json", fields, f"_SYSTEMD_UNIT={unit}").splitlines()
    return [json.loads(line) for line in lines]


def every_line_is_logged_once() -> None:
    """Those that the chatter has written by now must all arrive."""
    seen = len(journal("chatter.service"))
    wait_for(lambda: len(journal("chatter.service")) > seen, "the chatter's next line")
    entries = journal("chatter.service")
    expect(entries[-1]["_BOOT_ID"], boot_id().replace("-", ""))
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
        assert boot_id().replace("-", "") in {entry["_BOOT_ID"] for entry in own}, way
        expect({(e["PRIORITY"], e.get("SYSLOG_IDENTIFIER")) for e in own}, {(priority, identifier)})


def roll_back_reopens_the_journal() -> None:
    script = f"trap 'exec 7<{UNCARRIED}' USR1; sleep infinity & while :; do wait; done"
    pid = start_transient("fickle.service", "sh", "-c", script)
    gate = Gate()
    command = gate.hold(*keep("fickle.service"))
    os.kill(pid, signal.SIGUSR1)
    wait_for(Path(f"/proc/{pid}/fd/7").exists, "descriptor 7 to be opened")
    gate.open()
    record = json.loads(command.communicate()[0])
    expect((record["outcome"], record["warnings"]), ("failed", []))
    assert "sync" in [phase["name"] for phase in record["phases"]], record
    every_line_is_logged_once()


def units_are_kept() -> None:
    record = ksu_json(0, "--status", "--wait")
    expect((record["outcome"], record["warnings"]), ("updated", []))
    assert boot_id() != memory()["boot_id"]
    pids = memory()["pids"]
    expect({unit: int(show(unit, "MainPID")) for unit in pids}, pids)
    expect(sh("systemctl", "list-units", "--failed", "--no-legend"), "")


def journal_is_whole() -> None:
    expect([entry["MESSAGE"] for entry in journal("stammer.service")], ["unfinished"])
    expect(list(Path("/var/log/journal").glob("*/*.journal~")), [])


def runtime_files_are_kept() -> None:
    expect([read(path) for path in KEPT_FILES], KEPT_FILES)
    expect([path for path in DROPPED_FILES if Path(path).exists()], [])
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
    expect(len(sockets_of(pids["early.service"]) & sockets_of(1)), 1)
    expect(greetings(), {pids["greeter.service"]})
    expect(greeting(socket.AF_UNIX, "\0early"), pids["early.service"])
    Path("/run/greeter/fifo").write_text(f"{boot_id()}\n")
    wait_for(
        lambda: boot_id() in [entry["MESSAGE"] for entry in journal("greeter.service")],
        "the greeter's line",
    )


def no_connection_was_refused() -> None:
    wanted = f"{boot_id()}: old new {memory()['pids']['greeter.service']}"
    note = Path("/run/caller")
    wait_for(lambda: note.exists() and read(note) == wanted, "the caller's answers")


def logins_are_kept() -> None:
    facts = memory()
    expect([describe(facts["login"]), describe(facts["left"])], facts["sessions"])
    for login in facts["login"], facts["left"]:
        expect(show(login["scope"], "ControlGroup"), cgroup(login["pid"]))
    wait_for(lambda: show(f"user@{UID}.service", "ActiveState") == "active", "the user's manager")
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
    logins_are_kept,
    socket_starts_its_service_again,
    logging_out_ends_the_session,
]
