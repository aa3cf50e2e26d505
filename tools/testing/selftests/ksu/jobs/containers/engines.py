# SPDX-License-Identifier: GPL-2.0
"""Docker and Podman, through their commands, and their containers."""

import json
import pwd
import subprocess
import threading
from pathlib import Path

import images
from ksujob import PATIENCE, wait_for
from ksujob.support import CGROUPS, cgroup, sh, words

USER = pwd.getpwnam("user")
USER_RUNTIME = Path(f"/run/user/{USER.pw_uid}")
AS_USER = (
    "setpriv", "--reuid=user", "--regid=user", "--init-groups", "--reset-env",
    "env", "--chdir=/", f"XDG_RUNTIME_DIR={USER_RUNTIME}",
)


class Engine:
    name = None
    command = ()
    has_bridges = True

    def __init__(self):
        self.lock = threading.Lock()
        self.images = set()

    def __call__(self, *args):
        """Returns the standard output."""
        result = self.attempt(*args)
        assert not result.returncode, f"{self.name} {args}: {result.stdout}{result.stderr}"
        return result.stdout.strip()

    def attempt(self, *args):
        how = {"capture_output": True, "text": True, "timeout": PATIENCE}
        return subprocess.run(words((*self.command, *args)), check=False, **how)

    def set_up(self):
        """Before the first import."""

    def image(self, recipe):
        name = f"localhost/{recipe.__name__}"
        with self.lock:
            if not self.images:
                self.set_up()
            if name not in self.images:
                self("import", images.archive(recipe), name)
                self.images.add(name)
        return name

    def build(self, name, context):
        self("build", "--tag", name, context)


class Docker(Engine):
    name = "docker"
    command = ("docker",)


class Podman(Engine):
    name = "podman"
    command = ("podman",)

    def set_up(self):
        """Docker drops what is forwarded to any other bridge, unless this chain accepts it."""
        sh("iptables", "--insert", "DOCKER-USER", "--out-interface", "podman+", "--jump", "ACCEPT")

    def build(self, name, context):
        self("build", "--pull-never", "--tag", name, context)


class Rootless(Podman):
    name = "rootless podman"
    command = (*AS_USER, "podman")
    has_bridges = False

    def set_up(self):
        """Left to itself, this Podman copies each layer and mounts no overlay."""
        settings = Path(USER.pw_dir, ".config/containers/storage.conf")
        sh(*AS_USER, "mkdir", "--parents", settings.parent)
        settings.write_text('[storage]\ndriver = "overlay"\n')
        sh("loginctl", "enable-linger", "user")
        wait_for((USER_RUNTIME / "bus").exists, "the user's service manager")


class OnFuse(Rootless):
    """It has a store of its own."""

    command = (
        *Rootless.command, f"--root={USER.pw_dir}/fuse", f"--runroot={USER_RUNTIME}/fuse",
        "--storage-driver=overlay", "--storage-opt=overlay.mount_program=/usr/bin/fuse-overlayfs",
    )


DOCKER, PODMAN, ROOTLESS = Docker(), Podman(), Rootless()


class Container:
    def __init__(self, engine, recipe, options, *command):
        self.engine = engine
        self.id = engine("run", "--detach", *options, engine.image(recipe), *command)
        facts = self.inspect()
        assert facts["State"]["Running"], f"it has ended: {self.log()}"
        self.pid = facts["State"]["Pid"]
        self.cgroup = Path(f"{CGROUPS}{cgroup(self.pid)}")
        root = Path(facts["GraphDriver"]["Data"]["UpperDir"]).parent
        self.marks = [self.id[:12], root.name, facts["NetworkSettings"]["SandboxKey"]]

    def __call__(self, *args):
        """Runs the engine's command with the container as the last argument."""
        return self.engine(*args, self.id)

    def inspect(self):
        return json.loads(self("container", "inspect"))[0]

    def execute(self, *command):
        return self.engine("exec", self.id, *command)

    def log(self):
        result = self.engine.attempt("logs", "--tail=20", self.id)
        return result.stdout + result.stderr

    def members(self):
        return sorted(map(int, (self.cgroup / "cgroup.procs").read_text().split()))
