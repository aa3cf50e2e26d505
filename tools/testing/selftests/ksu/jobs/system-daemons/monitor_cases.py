# SPDX-License-Identifier: GPL-2.0
"""The files in sysfs, cgroup2 and their like that monitors hold, also when they are gone."""

import errno
import os
import select
from pathlib import Path

from ksujob import carried, expect
from ksujob.support import CGROUPS, leftovers, read, sh, spawn


def held(path, flags=os.O_RDONLY):
    fd = os.open(path, flags)
    leftovers.callback(os.close, fd)
    return fd


def error_of(call, *args, **options):
    try:
        call(*args, **options)
    except OSError as error:
        return errno.errorcode[error.errno]
    return None


def behaviour_of(fd):
    poll = select.poll()
    poll.register(fd)
    return (
        os.readlink(f"/proc/self/fd/{fd}").removesuffix(" (deleted)"),
        os.fstat(fd).st_mode,
        poll.poll(0),
        error_of(os.pread, fd, 1, 0),
        error_of(os.write, fd, b"1"),
        error_of(os.stat, "cgroup.procs", dir_fd=fd),
        error_of(os.listdir, fd),
    )


def removed_files_keep_failing_although_their_names_are_back():
    group, link = CGROUPS / "removed", Path("/sys/class/net/removed")
    (group / "inner").mkdir(parents=True)
    sh("ip", "link", "add", "removed", "type", "bridge")
    fds = [
        held(group),
        held(group / "inner/cgroup.events"),
        held(group / "cgroup.procs", os.O_RDWR),
        held(link / "statistics"),
        held(link / "statistics/rx_bytes"),
        held(link / "mtu", os.O_RDWR),
    ]
    (group / "inner").rmdir()
    group.rmdir()
    sh("ip", "link", "delete", "removed")
    group.mkdir()
    before = [behaviour_of(fd) for fd in fds]
    expect(before[1][3], "ENODEV")
    for _ in range(2):
        yield
        expect([behaviour_of(fd) for fd in fds], before)
    expect(read(group / "cgroup.procs"), "")


def kernel_threads_count_as_exited():
    """Whenever top is paused, it is likely to be looking at one."""
    folder = Path("/proc", sh("pgrep", "--parent", "2", "--oldest").strip())
    fds = [held(folder), held(folder / "stat")]
    for _ in range(2):
        yield
        expect(error_of(os.stat, "stat", dir_fd=fds[0]), "ESRCH")
        expect(error_of(os.read, fds[1], 9), "ESRCH")


def file_of_a_renamed_link_is_found():
    sh("ip", "link", "add", "early", "mtu", "1234", "type", "bridge")
    fd = held("/sys/class/net/early/mtu")
    sh("ip", "link", "set", "early", "name", "late")
    yield
    expect(os.pread(fd, 9, 0), b"1234\n")


def half_read_list_of_tasks_is_finished():
    group = CGROUPS / "listed"
    group.mkdir()
    for _ in range(5):
        (group / "cgroup.procs").write_text(str(spawn("sleep", "infinity").pid))
    whole = (group / "cgroup.procs").read_bytes()
    fd = held(group / "cgroup.procs")
    text = os.read(fd, 2)
    for _ in range(2):
        yield
        text += os.read(fd, 2)
    expect(text + os.read(fd, 4096), whole)
    expect(os.read(fd, 4096), b"")
    expect(sorted(os.pread(fd, 4096, 0).split()), sorted(whole.split()))


def peak_of_an_open_file_stays():
    """Only a kernel since 6.12 has it, and an update to an older one is refused."""
    group = CGROUPS / "peaked"
    group.mkdir()

    def use(size):
        command = f"dd if=/dev/zero of=/dev/null bs={size} count=1"
        sh("sh", "-c", f"echo $$ >{group}/cgroup.procs; {command}")

    use("32M")
    fd = held(group / "memory.peak", os.O_RDWR)
    os.write(fd, b"reset")
    use("8M")
    peak = int(os.pread(fd, 99, 0))
    assert 8 << 20 <= peak < 32 << 20, peak
    for _ in range(2):
        yield
        expect(int(os.pread(fd, 99, 0)), peak)


def plain_files_of_debugfs_and_securityfs_are_opened_again():
    names = ["/sys/kernel/security/lsm", "/sys/kernel/debug/extfrag/unusable_index"]
    fds = [held(name) for name in names]
    starts = [os.read(fd, 4) for fd in fds]
    folder = held("/sys/kernel/debug")
    for _ in range(2):
        yield
    for name, fd, start in zip(names, fds, starts, strict=True):
        expect(start + os.read(fd, 4), Path(name).read_bytes()[:8])
    os.stat("extfrag", dir_fd=folder)


def file_with_state_blocks():
    with open("/sys/kernel/debug/failslab/times", "rb"):
        found = carried.blockers()
    assert "/sys/kernel/debug/failslab/times on debugfs cannot be carried" in found, found


def pressure_trigger_of_the_system_fires():
    fd = held("/proc/pressure/cpu", os.O_RDWR)
    os.write(fd, b"some 100000 2000000\0")
    epoll = leftovers.enter_context(select.epoll())
    epoll.register(fd, select.EPOLLPRI)
    for _ in range(2):
        yield
    expect(error_of(os.write, fd, b"some 100000 2000000\0"), "EBUSY")
    epoll.poll(0)
    rivals = [spawn("taskset", "1", "yes") for _ in range(2)]
    expect(epoll.poll(60), [(fd, select.EPOLLPRI)])
    for rival in rivals:
        rival.kill()


CASES = [
    removed_files_keep_failing_although_their_names_are_back,
    kernel_threads_count_as_exited,
    file_of_a_renamed_link_is_found,
    half_read_list_of_tasks_is_finished,
    plain_files_of_debugfs_and_securityfs_are_opened_again,
]
if not any(release.startswith("6.1.") for release in carried.RELEASES):
    CASES.append(peak_of_an_open_file_stays)
if Path("/sys/kernel/debug/failslab").exists():
    CASES.append(file_with_state_blocks)
if Path("/proc/pressure").exists():
    CASES.append(pressure_trigger_of_the_system_fires)
