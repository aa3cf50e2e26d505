# SPDX-License-Identifier: GPL-2.0
"""What a save or a restore holds on behalf of a cgroup or a mount is accounted for."""

import os
import resource
from pathlib import Path

from ksujob import carried, expect
from ksujob.faults import FAIL_KSU, expect_injected, fail_after
from ksujob.support import CGROUPS, JOB, asleep, ksu_json, read, sh, spawn

POOL = Path("/sys/kernel/mm/hugepages/hugepages-2048kB")
LISTS = 200


def kernel_memory(group):
    return int(dict(line.split() for line in read(group / "memory.stat").splitlines())["kernel"])


def half_read_list():
    fd = os.open(CGROUPS / "cgroup.threads", os.O_RDONLY)
    os.read(fd, 1)
    return fd


def the_rest_of_a_list_of_tasks_is_charged_to_its_reader():
    """Each list takes more than two pages, but not in the check."""
    group = CGROUPS / "reader"
    group.mkdir()
    lists = [half_read_list() for _ in range(LISTS)]
    script = f"echo $$ >{group}/cgroup.procs && exec sleep infinity"
    reader = spawn("sh", "-c", script, pass_fds=lists)
    for fd in lists:
        os.close(fd)
    try:
        asleep(reader.pid)
        enough = kernel_memory(group) + LISTS * 2 * resource.getpagesize()
        ksu_json(0, "--dry-run", carried.other_kernel())
        assert kernel_memory(group) < enough, kernel_memory(group)
        fail_after("verify")
        expect_injected(ksu_json(1, carried.other_kernel()), "verify")
        assert kernel_memory(group) > enough, kernel_memory(group)
    finally:
        reader.kill()
        reader.wait()
        group.rmdir()


def a_mount_with_only_a_minimum_gives_its_pages_back():
    point = JOB / "minimum"
    point.mkdir()
    (POOL / "nr_hugepages").write_text("3")
    sh("mount", "-t", "hugetlbfs", "-o", "min_size=2M", "none", point)
    sh("fallocate", "--length", "4M", point / "file")
    yield
    expect(read(POOL / "free_hugepages"), "1")
    sh("umount", point)
    expect((read(POOL / "free_hugepages"), read(POOL / "resv_hugepages")), ("3", "0"))


CASES = [a_mount_with_only_a_minimum_gives_its_pages_back]
# Debian's kernel cannot inject a failure.
if FAIL_KSU.exists():
    CASES.insert(0, the_rest_of_a_list_of_tasks_is_charged_to_its_reader)
