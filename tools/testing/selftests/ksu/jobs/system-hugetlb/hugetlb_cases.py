# SPDX-License-Identifier: GPL-2.0
"""The pools of huge pages, their reservations, and the files on hugetlbfs."""

import mmap
import os
from pathlib import Path

from ksujob import carried, expect
from ksujob.faults import FAIL_KSU, NO_NETWORK_CARD, expect_injected, fail_after
from ksujob.support import CGROUPS, JOB, cgroup, ksu_json, leftovers, read, sh

HUGE, GIGANTIC = 2 << 20, 1 << 30
MAP_NORESERVE, MAP_HUGETLB, MAP_HUGE_1GB = 0x4000, 0x40000, 30 << 26
POOL = Path("/sys/kernel/mm/hugepages/hugepages-2048kB")
GIGANTIC_POOL = POOL.with_name("hugepages-1048576kB")
COUNTERS = "nr", "free", "resv", "surplus"
# With the gigantic page, this is 70% of the guest's memory.
PAGES = 920
ON_COMMAND_LINE = 880
DATABASE = 760


def counters(pool=POOL):
    return {name: int(read(pool / f"{name}_hugepages")) for name in COUNTERS}


def all_counters():
    return counters(), counters(GIGANTIC_POOL)


def node_counters():
    """A kernel without NUMA has none."""
    paths = Path("/sys/devices/system/node").glob("node*/hugepages/*/*_hugepages")
    return {str(path): read(path) for path in paths}


def resize(pages):
    (POOL / "nr_hugepages").write_text(str(pages))


def update():
    """A new hugepages= wins over the pool's size, but only in the update that adds it."""
    before = all_counters()
    if "hugepagesz=2M" in read("/proc/cmdline"):
        nodes = node_counters()
        carried.update()
        expect(node_counters(), nodes)
    else:
        carried.update("--append", f"hugepagesz=2M hugepages={ON_COMMAND_LINE}")
        expect(counters()["nr"], ON_COMMAND_LINE)
        resize(PAGES)
    expect(all_counters(), before)


def anonymous(size, flags):
    return mmap.mmap(-1, size, flags=flags | MAP_HUGETLB)


def map_file(path, pages):
    with path.open("w+b") as file:
        file.truncate(pages * HUGE)
        return mmap.mmap(file.fileno(), pages * HUGE)


def mark(memory, pages):
    for page in pages:
        memory[page * HUGE + HUGE - 8 : (page + 1) * HUGE] = b"%08d" % page


def expect_marks(memory, pages):
    for page in pages:
        expect(memory[page * HUGE + HUGE - 8 : (page + 1) * HUGE], b"%08d" % page)


def mappings():
    """Their addresses, device and inode numbers, and names."""
    return [line for line in read("/proc/self/maps").splitlines() if "huge" in line]


def the_pools_fill_most_of_the_memory():
    resize(PAGES)
    expect([pool["nr"] for pool in all_counters()], [PAGES, 1])


def private_pages_stay_shared_with_a_child_until_written():
    reader, writer = os.pipe()
    with anonymous(2 * HUGE, mmap.MAP_PRIVATE) as memory:
        memory[:3] = b"old"
        if not (child := os.fork()):
            os.close(writer)
            os.read(reader, 1)
            os._exit(memory[:3] != b"old")
        os.close(reader)
        try:
            yield
            yield
            free = counters()["free"]
            memory[0:1] = b"b"
            expect((memory[:3], counters()["free"]), (b"bld", free - 1))
        finally:
            os.close(writer)
        expect(os.waitpid(child, 0), (child, 0))


def charges(group):
    """Pages and reservations, in huge pages."""
    files = (group / f"hugetlb.2MB.{name}" for name in ("current", "rsvd.current"))
    return [int(read(file)) // HUGE for file in files]


def pages_and_reservations_stay_charged():
    """Debian's kernel has the controller, and the small one does not."""
    if "hugetlb" not in read(CGROUPS / "cgroup.controllers"):
        return
    home, payer = Path(f"{CGROUPS}{cgroup(os.getpid())}"), CGROUPS / "payer"
    (CGROUPS / "cgroup.subtree_control").write_text("+hugetlb")
    payer.mkdir()
    (payer / "hugetlb.2MB.rsvd.max").write_text(str(6 * HUGE))
    (payer / "cgroup.procs").write_text("0")
    kinds = (3, mmap.MAP_SHARED), (2, mmap.MAP_PRIVATE), (2, mmap.MAP_SHARED | MAP_NORESERVE)
    memories = [anonymous(pages * HUGE, flags) for pages, flags in kinds]
    for memory in memories:
        mark(memory, [0])
    (home / "cgroup.procs").write_text("0")
    expect(charges(payer), [3, 6])
    for _ in range(2):
        yield
        expect(charges(payer), [3, 6])
        expect(read(payer / "hugetlb.2MB.rsvd.max").strip(), str(6 * HUGE))
    for memory in memories:
        expect_marks(memory, [0])
        memory.close()
    expect(charges(payer), [0, 0])
    payer.rmdir()


def reserved_pages_can_be_touched_when_no_other_is_free():
    with anonymous(DATABASE * HUGE, mmap.MAP_SHARED) as memory:
        mark(memory, range(0, DATABASE, 3))
        yield
        yield
        expect_marks(memory, range(0, DATABASE, 3))
        pool = counters()
        with anonymous((pool["free"] - pool["resv"]) * HUGE, mmap.MAP_SHARED):
            mark(memory, range(DATABASE))


def a_gigantic_page_stays():
    with anonymous(GIGANTIC, mmap.MAP_PRIVATE | MAP_HUGE_1GB) as memory:
        mark(memory, range(512))
        before = [line for line in mappings() if "rw-p" in line]
        yield
        expect([line for line in before if line not in mappings()], [])
        yield
        expect_marks(memory, range(512))
    expect(counters(GIGANTIC_POOL), {"nr": 1, "free": 1, "resv": 0, "surplus": 0})


def files_in_dev_hugepages_stay():
    directory = Path("/dev/hugepages/database")
    directory.mkdir(mode=0o750)
    unused, deleted = directory / "unused", directory / "deleted"
    with map_file(unused, 3) as memory:
        mark(memory, [1])
    os.chown(unused, 12, 34)
    with map_file(deleted, 2) as memory:
        deleted.unlink()
        mark(memory, [0])
        before = unused.stat(), directory.stat(), [x for x in mappings() if "database" in x]
        yield
        yield
        expect(
            (unused.stat(), directory.stat(), [x for x in mappings() if "database" in x]), before
        )
        expect_marks(memory, [0])
        mark(memory, [1])
    expect_marks(unused.read_bytes(), [1])
    unused.unlink()
    directory.rmdir()


def a_mount_keeps_its_minimum_and_its_limit():
    """The pool has too few pages left to reserve this minimum a second time."""
    point = JOB / "limited"
    point.mkdir()
    sh("mount", "-t", "hugetlbfs", "-o", "min_size=200M,size=220M", "none", point)
    with map_file(point / "file", 90) as memory:
        mark(memory, range(80))
        before = sh("findmnt", point), os.statvfs(point)
        yield
        yield
        expect((sh("findmnt", point), os.statvfs(point)), before)
        expect_marks(memory, range(80))
        mark(memory, range(90))
    reserved = counters()["resv"]
    (point / "file").unlink()
    expect(counters()["resv"], reserved + 90)
    sh("umount", point)
    expect(counters()["resv"], reserved - 10)


def every_page_has_gone_back_to_the_pool():
    expect(counters(), {"nr": PAGES, "free": PAGES, "resv": 0, "surplus": 0})


def surplus_pages_outlast_a_roll_back_and_a_fallback():
    memory = leftovers.enter_context(anonymous(500 * HUGE, mmap.MAP_PRIVATE))
    mark(memory, range(10))
    resize(100)
    before = {"nr": 500, "free": 490, "resv": 490, "surplus": 400}
    expect(counters(), before)
    nodes = node_counters()

    # Debian's kernel cannot inject a failure.
    if FAIL_KSU.exists():
        fail_after("verify")
        expect_injected(ksu_json(1, carried.other_kernel()), "verify")
        expect(counters(), before)

    record = ksu_json(1, "--append", NO_NETWORK_CARD[0], carried.other_kernel())
    expect((record["outcome"], counters()), ("fell_back", before))
    expect(node_counters(), nodes)
    expect_marks(memory, range(10))
    mark(memory, [499])
    memory.close()
    expect(counters(), {"nr": 100, "free": 100, "resv": 0, "surplus": 0})


CASES = [
    the_pools_fill_most_of_the_memory,
    private_pages_stay_shared_with_a_child_until_written,
    pages_and_reservations_stay_charged,
    reserved_pages_can_be_touched_when_no_other_is_free,
    a_gigantic_page_stays,
    files_in_dev_hugepages_stay,
    a_mount_keeps_its_minimum_and_its_limit,
]
LAST_CASES = [
    every_page_has_gone_back_to_the_pool,
    surplus_pages_outlast_a_roll_back_and_a_fallback,
]
