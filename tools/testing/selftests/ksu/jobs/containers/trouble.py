# SPDX-License-Identifier: GPL-2.0
"""Containers that cannot come through. These run alone, once the others have ended."""

import contextlib
import subprocess
from pathlib import Path

import images
from engines import DOCKER, OnFuse
from ksujob import carried, expect, wait_for
from ksujob.faults import hook_loader
from ksujob.servers.unit import expect_lines
from ksujob.support import JOB, ksu_json, read, sh
from workload import OnEngine, picture, root_mount

SLEEP = ("sleep", "1d")


def asleep_in(container, count):
    """Its processes, once there are so many and all have got as far as sleep."""

    def sleepers():
        pids = container.members()
        with contextlib.suppress(OSError):
            if [read(f"/proc/{pid}/comm") for pid in pids] == ["sleep"] * count:
                return pids

    return wait_for(sleepers, "the container's processes to sleep")


def follow_advice(record):
    for blocker in record["blockers"]:
        carried.comment(blocker["message"])
        for remedy in blocker["remedies"]:
            subprocess.run(remedy["command"], shell=True, check=True, stdout=subprocess.DEVNULL)


class Fuse(OnEngine):
    subject = "fuse"
    endings = ("is_refused_by_name",)

    def __init__(self):
        super().__init__(OnFuse())

    def is_refused_by_name(self):
        box = self.run(images.tools, ["--network=none", "--stop-signal=KILL"], *SLEEP)
        assert " - fuse.fuse-overlayfs " in root_mount(box.pid), root_mount(box.pid)
        found = carried.blockers()
        carried.comment(found)
        assert "the fuse mount" in found or "the fuse.fuse-overlayfs mount" in found, found
        box("rm", "--force")


class Advice(OnEngine):
    subject = "advice"
    endings = ("stops_the_container_that_blocks",)

    def stops_the_container_that_blocks(self):
        """The engine would start it again if its scope were merely ended."""
        options = ["--restart=always", "--stop-signal=KILL", "--device=/dev/fuse"]
        box = self.run(images.tools, options, "sh", "-c", "exec /bin/sleep 1d <>/dev/fuse")
        asleep_in(box, 1)
        record = ksu_json(3, "--dry-run", carried.other_kernel())
        expect([len(blocker["remedies"]) for blocker in record["blockers"]], [1])
        follow_advice(record)
        expect(box.inspect()["State"]["Status"], "exited")
        expect(ksu_json(0, "--dry-run", carried.other_kernel())["outcome"], "ready")


class Loss(OnEngine):
    subject = "fallback"
    endings = ("loses_one_container_alone",)
    VOLUME = Path("/srv/volume")

    def __init__(self):
        super().__init__(DOCKER)

    def sabotage(self):
        script = JOB / "sabotage"
        script.write_text(f"#!/bin/sh\nrm -f {self.VOLUME}/file\n")
        script.chmod(0o755)
        hook_loader(script)

    @staticmethod
    def daemons():
        return sh("systemctl", "show", "--property=MainPID,InvocationID", "docker", "containerd")

    def loses_one_container_alone(self):
        """Only one of its processes has the file that is gone."""
        self.VOLUME.mkdir()
        script = "touch /volume/file; /bin/sleep 1d </volume/file & exec /bin/sleep 1d"
        doomed = self.run(images.tools, [f"--volume={self.VOLUME}:/volume"], "sh", "-c", script)
        other = self.run(images.tools, [], *SLEEP)
        members, before, daemons = asleep_in(doomed, 2), picture(other.pid), self.daemons()
        self.sabotage()

        record = ksu_json(5, carried.other_kernel())

        carried.comment("\n".join(f"lost {loss}" for loss in record["lost"]))
        expect(sorted(loss["pid"] for loss in record["lost"]), members)
        expect(doomed("wait"), str(128 + 9))
        expect_lines(picture(other.pid), before)
        expect(self.daemons(), daemons)
        doomed("start")
        address = doomed.inspect()["NetworkSettings"]["IPAddress"]
        other.execute("ping", "-c1", "-w60", address)
