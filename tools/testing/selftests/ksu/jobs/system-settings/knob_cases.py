# SPDX-License-Identifier: GPL-2.0
"""Sysctls, the settings in sysfs, and modules."""

import contextlib
import os
import re
import socket
from pathlib import Path

from ksujob import carried, expect
from ksujob.support import leftovers, read, sh

# They count things, or tell which kernel runs.
MOVING = re.compile(
    r"fs\.(dentry-state|file-nr|inode-nr|inode-state) |fs\.quota\.|net\.core\.netdev_rss_key "
    r"|kernel\.(ns_last_pid|osrelease|version|random\.|tainted|pty\.nr|cap_last_cap|bootloader_)"
    r"|net\.netfilter\.nf_conntrack_count |net\.ipv4\.tcp_available_|fs\.binfmt_misc\."
    r"|crypto\.fips_version "
)
APPENDED = "sysctl.vm.swappiness=7 transparent_hugepage=never"

updates = []


class Update:
    """One update, with all the sysctls from just before and after it."""

    def __init__(self, *options):
        self.series = {series()}
        self.before = sysctls()
        self.record = carried.update(*options)
        self.after = sysctls()
        self.series.add(series())


def update():
    """The second kernel inherits the words that the first update has added."""
    updates.append(Update() if updates else Update("--append", APPENDED))


def series():
    return tuple(os.uname().release.split(".")[:2])


def write(path, value):
    Path(path).write_text(f"{value}\n")


def setting(path):
    """The value, or the choice that is in brackets."""
    return re.sub(r".*\[(.*)\].*", r"\1", read(path))


def set_all(values):
    for path, value in values.items():
        write(path, value)
    return {path: setting(path) for path in values}


def expect_all(values):
    expect({path: (setting(path), v) for path, v in values.items() if setting(path) != v}, {})


def sysctls():
    text = sh("sh", "-c", "sysctl --all 2>/dev/null; true")
    lines = (line for line in text.splitlines() if not MOVING.match(line))
    return dict(line.partition(" =")[::2] for line in lines)


def sysctls_that_depend_on_each_other():
    sh("modprobe", "nf_conntrack")
    sh("ip", "link", "add", "a.b", "mtu", "1400", "type", "dummy")
    sh("ip", "link", "set", "a.b", "up")
    values = {
        "net/ipv4/ip_forward": 1,
        "net/ipv4/conf/all/accept_redirects": 1,
        "net/ipv4/conf/a.b/forwarding": 0,
        "net/ipv4/conf/a.b/arp_ignore": 0,
        "net/ipv4/conf/default/arp_ignore": 1,
        "net/ipv4/neigh/default/gc_thresh3": 4097,
        "net/ipv4/neigh/a.b/base_reachable_time_ms": 12500,
        "net/ipv4/ip_local_port_range": "45000 65001",
        "net/ipv4/ip_unprivileged_port_start": 40000,
        "net/ipv4/ip_local_reserved_ports": ",".join(map(str, range(50000, 51200, 2))),
        "net/ipv4/ipfrag_low_thresh": 100000,
        "net/ipv4/ipfrag_high_thresh": 200000,
        "net/ipv4/tcp_fastopen_key": "00000001-00000002-00000003-00000004",
        "net/ipv6/conf/a.b/stable_secret": "2001:db8::1",
        "net/ipv6/conf/a.b/addr_gen_mode": 1,
        "net/ipv6/conf/a.b/mtu": 1300,
        "net/netfilter/nf_conntrack_max": 12345,
        "vm/dirty_bytes": 50 << 20,
        "vm/overcommit_kbytes": 4 << 20,
        "kernel/sched_rt_runtime_us": 400000,
        "kernel/sched_rt_period_us": 500000,
        "kernel/core_pattern": "/var/crash/[%e] %p",
        "kernel/panic": 33,
    }
    before = set_all({f"/proc/sys/{name}": value for name, value in values.items()})
    for _ in range(2):
        yield
        expect_all(before)


def new_words_on_the_command_line_win_once():
    paths = "/proc/sys/vm/swappiness", "/sys/kernel/mm/transparent_hugepage/enabled"
    set_all(dict(zip(paths, (33, "always"), strict=True)))
    yield
    expect([setting(path) for path in paths], ["7", "never"])
    before = set_all(dict(zip(paths, (34, "always"), strict=True)))
    yield
    expect_all(before)


def the_host_name_stays():
    socket.sethostname("carried")
    for _ in range(2):
        yield
        expect(socket.gethostname(), "carried")


def irq_of(handler):
    (directory,) = Path("/proc/irq").glob(f"*/{handler}")
    return directory.parent


def settings_in_sysfs_stay():
    disk = Path("/sys/block/vda/device").resolve().name
    link = next(Path("/sys/class/net").glob("*/device")).parent
    before = set_all(
        {
            "/sys/block/vda/queue/read_ahead_kb": 512,
            "/sys/block/vda/queue/nr_requests": 32,
            "/sys/block/vda/queue/rotational": 0,
            "/sys/kernel/mm/transparent_hugepage/defrag": "defer",
            "/sys/kernel/mm/transparent_hugepage/khugepaged/pages_to_scan": 1024,
            "/sys/kernel/mm/ksm/sleep_millisecs": 5000,
            "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages": 3,
            "/sys/module/printk/parameters/console_suspend": "N",
            "/sys/fs/ext4/vda/inode_readahead_blks": 64,
            link / "gro_flush_timeout": 1000,
        }
    )
    write(irq_of(f"{disk}-config") / "smp_affinity_list", 0)
    yield
    expect_all(before)
    expect(read(irq_of(f"{disk}-config") / "smp_affinity_list"), "0")
    write("/sys/devices/system/cpu/cpu1/online", 0)
    leftovers.callback(write, "/sys/devices/system/cpu/cpu1/online", 1)
    yield
    expect_all(before)
    expect(read("/sys/devices/system/cpu/online"), "0")


def owner_of(path):
    status = os.stat(path)
    return status.st_uid, status.st_gid, status.st_mode & 0o777


def whatever_has_been_changed_in_sys_stays():
    """A value that is the default has to stay on the kernel's list, as defaults may change."""
    at_default = "/sys/bus/pci/drivers_autoprobe"
    values = {
        at_default: 1,
        "/sys/bus/pci/devices/0000:00:00.0/msi_bus": 0,
        "/sys/kernel/debug/fault_around_bytes": 32768,
    }
    if Path("/sys/kernel/tracing/options").exists():
        values["/sys/kernel/tracing/options/sym-addr"] = 1
        values["/sys/kernel/tracing/set_ftrace_notrace"] = "vfs_rmdir"
        values["/sys/kernel/tracing/buffer_size_kb"] = 255
    before = set_all(values)
    # The number of an input device depends on the order in which the modules start.
    speaker = Path("/sys/devices/platform/pcspkr")
    inhibited = list(set_all(dict.fromkeys(speaker.glob("input/*/inhibited"), 1)).values())
    owned = "/sys/kernel/uevent_seqnum", "/sys/kernel/debug/fault_around_bytes"
    for path in owned:
        os.chown(path, 5, 6)
        os.chmod(path, 0o640)
    for _ in range(2):
        yield
        expect_all(before)
        expect([read(path) for path in speaker.glob("input/*/inhibited")], inhibited)
        expect([owner_of(path) for path in owned], [(5, 6, 0o640)] * 2)
        assert f"w- {at_default}" in read("/proc/ksu_changed_files").splitlines()


def only_a_write_that_succeeds_is_a_change():
    """Neither file can be read back, so each would block the updates."""
    paths = "/sys/devices/pci0000:00/0000:00:00.0/config", "/sys/bus/pci/drivers/virtio-pci/new_id"
    os.close(os.open(paths[0], os.O_RDWR))
    with contextlib.suppress(OSError):
        write(paths[1], "nonsense")
    expect([line for line in read("/proc/ksu_changed_files").split() if line in paths], [])


def settings_that_read_otherwise_than_they_are_written_stay():
    """These are the text that is written, and a pattern for what the file then shows."""
    events = Path("/sys/firmware/acpi/interrupts")
    masked, disabled, *_ = (path for path in events.glob("gpe0*") if " enabled" in read(path))
    values = {
        masked: ("mask", r" enabled +masked"),
        disabled: ("disable", r" disabled "),
        Path("/sys/class/net/lo/ifalias"): ("a [local] link", r"^a \[local\] link$"),
    }
    if (preempt := Path("/sys/kernel/debug/sched/preempt")).exists():
        values[preempt] = "none", r"\(none\)"
    for path, (text, _) in values.items():
        write(path, text)
    for _ in range(2):
        yield
        for path, (_, shown) in values.items():
            assert re.search(shown, read(path)), (path, read(path))


def no_resume_from_hibernation_is_tried():
    write("/sys/power/resume", read("/sys/block/vda/dev"))
    yield
    expect(read("/sys/power/resume"), "0:0")


def an_unbound_disk_stays_unbound():
    device = Path("/sys/block", Path(os.environ["KSU_SCRATCH"]).name, "device").resolve()
    write(device / "driver/unbind", device.name)
    for _ in range(2):
        yield
        expect((device.exists(), (device / "driver").exists()), (True, False))


def a_closed_serial_port_keeps_its_settings():
    stty = "stty", "--file", "/dev/ttyS1"
    sh(*stty, "19200", "raw", "-echo", "intr", "^X")
    before = sh(*stty, "--all")
    assert "speed 19200 baud" in before, before
    # Nobody opens the port between the updates.
    yield
    yield
    expect(sh(*stty, "--all"), before)


def pid_of(kernel_thread):
    return int(sh("pgrep", "--parent", "2", "--exact", kernel_thread))


def kernel_threads_keep_their_scheduling():
    sh("chrt", "--fifo", "--pid", "10", str(pid_of("kswapd0")))
    sh("taskset", "--pid", "1", str(pid_of("kswapd0")))
    sh("renice", "-n", "-5", "-p", str(pid_of("ksoftirqd/0")))
    for _ in range(2):
        yield
        kswapd = pid_of("kswapd0")
        expect(os.sched_getscheduler(kswapd), os.SCHED_FIFO)
        expect(os.sched_getparam(kswapd).sched_priority, 10)
        expect(os.sched_getaffinity(kswapd), {0})
        expect(os.getpriority(os.PRIO_PROCESS, pid_of("ksoftirqd/0")), -5)


def loaded_modules():
    return {line.split()[0] for line in read("/proc/modules").splitlines()}


def modules_stay_with_their_parameters():
    sh("modprobe", "overlay", "redirect_max=77")
    sh("modprobe", "xt_comment")
    marker = Path("/srv/job/install-has-run")
    Path("/etc/modprobe.d/test.conf").write_text(f"install xt_comment touch {marker}\n")
    for _ in range(2):
        before = loaded_modules()
        yield
        expect(before - loaded_modules(), set())
        expect(read("/sys/module/overlay/parameters/redirect_max"), "77")
        assert not marker.exists()


def a_read_only_parameter_stays():
    """It wins over what modprobe.d has come to say."""
    sh("modprobe", "xt_recent", "ip_list_tot=77")
    Path("/etc/modprobe.d/recent.conf").write_text("options xt_recent ip_list_tot=88\n")
    for _ in range(2):
        yield
        expect(read("/sys/module/xt_recent/parameters/ip_list_tot"), "77")


def an_option_that_cannot_be_read_stays():
    """It is the default for new bonds."""
    sh("modprobe", "bonding", "miimon=123")
    for name in "first", "second":
        yield
        sh("ip", "link", "add", name, "type", "bond")
        expect(read(f"/sys/class/net/{name}/bonding/miimon"), "123")
        sh("ip", "link", "delete", name)


def switches_that_cannot_be_turned_back_stay():
    yield
    before = set_all(
        {
            "/proc/sys/kernel/unprivileged_bpf_disabled": 1,
            "/proc/sys/kernel/yama/ptrace_scope": 3,
            "/proc/sys/kernel/modules_disabled": 1,
        }
    )
    yield
    expect_all(before)


def no_default_draws_a_warning():
    for _ in range(2):
        yield
        expect(updates[-1].record.get("warnings", []), [])


def all_sysctls_are_the_same():
    """The series differ in which they have."""
    for appended in {"vm.swappiness"}, set():
        yield
        before, after = updates[-1].before, updates[-1].after
        common = (before.keys() & after.keys()) - appended
        expect({n: (before[n], after[n]) for n in common if before[n] != after[n]}, {})
        if len(updates[-1].series) == 1:
            expect(before.keys() ^ after.keys(), set())


CASES = [
    sysctls_that_depend_on_each_other,
    new_words_on_the_command_line_win_once,
    the_host_name_stays,
    settings_in_sysfs_stay,
    whatever_has_been_changed_in_sys_stays,
    only_a_write_that_succeeds_is_a_change,
    settings_that_read_otherwise_than_they_are_written_stay,
    an_unbound_disk_stays_unbound,
    a_closed_serial_port_keeps_its_settings,
    kernel_threads_keep_their_scheduling,
    modules_stay_with_their_parameters,
    an_option_that_cannot_be_read_stays,
    switches_that_cannot_be_turned_back_stay,
    no_default_draws_a_warning,
    all_sysctls_are_the_same,
]
if Path("/sys/power/resume").exists():
    CASES.insert(0, no_resume_from_hibernation_is_tried)
if any(Path("/lib/modules", os.uname().release).rglob("xt_recent.ko*")):
    CASES.insert(0, a_read_only_parameter_stays)
