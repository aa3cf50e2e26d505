# SPDX-License-Identifier: GPL-2.0
"""Graft KSU onto a kernel tree in the cache, and build it.

Each checkout has a tree of its own. Its objects lie in a subdirectory of its
source, where kbuild records relative paths only, so a copy of a tree is as up
to date as the original. That is how a new checkout gets its first one.
"""

import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from . import debian_config, debian_kernel, history, host, image, overlay, packages, signing

CONFIGS = host.TOOLS / "config"
PLAIN = "guest"
DEBIAN = "debian"
PROGRESS_SECONDS = 15
# A guest needs no headers, and takes long to unpack what is compressed.
FOR_GUESTS = ["DEB_BUILD_PROFILES=pkg.linux-upstream.nokernelheaders", "KDEB_COMPRESS=none"]


@dataclass(frozen=True)
class Kernel:
    release: str
    image: Path
    initrd: Path
    # Without the modules, this directory still says what is built in.
    modules: Path
    has_modules: bool
    # A kernel in Debian's configuration comes out of its package.
    package: Path | None = None


class Build(NamedTuple):
    """A series and a configuration, written as 6.12 or 6.12-debug.

    With a commit, as in 6.12@7e9d0ff, KSU is that commit's. The configuration is always today's.
    """

    series: str
    flavour: str = PLAIN
    commit: str = ""

    @classmethod
    def parse(cls, text: str | None, default: str = PLAIN) -> "Build":
        """With no text, the newest series."""
        name, at, revision = (text or overlay.supported()[-1]).partition("@")
        series, dash, flavour = name.partition("-")
        commit = history.resolve(revision) if at else ""
        ports = history.overlay_of(commit).supported()
        if series not in ports:
            message = f"KSU has no port to Linux {series}; it has: {', '.join(ports)}"
            raise host.Error(message, host.EXIT_USAGE)
        if not dash:
            flavour = os.environ.get("KSU_CONFIG") or default
        known = sorted(path.stem for path in CONFIGS.glob("*.config"))
        if flavour not in known:
            message = f"there is no configuration {flavour!r}; there are: {', '.join(known)}"
            raise host.Error(message, host.EXIT_USAGE)
        return cls(series, flavour, commit)

    @property
    def suffix(self) -> str:
        return "" if self.flavour == PLAIN else f"-{self.flavour}"

    @property
    def variants(self) -> tuple[str, str]:
        """What tells two kernels of this build apart. Packages have revisions."""
        return ("1", "2") if self.flavour == DEBIAN else ("a", "b")

    def __str__(self) -> str:
        return self.series + self.suffix + (self.commit and f"@{self.commit[:7]}")

    def local_version(self, variant: str) -> str:
        """The end of the release string."""
        return f"-ksu{self.suffix}{self.commit and f'-g{self.commit[:7]}'}-{variant}"

    def options(self) -> list[str]:
        """This configuration's options, on top of the guest's unless it is Debian's."""
        options = {}
        for name in [DEBIAN] if self.flavour == DEBIAN else [PLAIN, self.flavour]:
            for line in (CONFIGS / f"{name}.config").read_text().splitlines():
                option, _, only = line.partition(" # ")
                if option.startswith("CONFIG_") and only in ("", self.series):
                    options[option.partition("=")[0]] = option
        if options["CONFIG_KSU"] == "CONFIG_KSU=n":
            return [option for option in options.values() if "_KSU_" not in option]
        return list(options.values())


class Route(NamedTuple):
    """The kernel that a guest boots, and the one that it updates to."""

    old: Build
    new: Build

    @classmethod
    def parse(cls, old: str | None, new: str | None) -> "Route":
        """By default the update is to today's build of the first kernel."""
        return cls(Build.parse(old), Build.parse(new or (old or "").partition("@")[0]))

    def reversed(self) -> "Route":
        return Route(self.new, self.old)

    def __str__(self) -> str:
        return f"{self.old} to {self.new}"


def kbuild_environment() -> dict[str, str]:
    # Not ccache's depend mode: it overlooks .incbin, and would pack a stale kernel.
    return host.environment(
        CCACHE_DIR=str(host.cache("ccache")),
        # Linking a new tree touches every header's ctime, and the lock keeps editors out.
        CCACHE_SLOPPINESS="include_file_ctime,include_file_mtime",
        KBUILD_BUILD_HOST="ksu",
        KBUILD_BUILD_TIMESTAMP="Thu Jan  1 00:00:00 UTC 1970",
        KBUILD_BUILD_USER="ksu",
        KBUILD_BUILD_VERSION="1",
    )


def index_built_in(entry: Path, stage: Path) -> None:
    """What modules_install would leave of a kernel with no modules. It needs no tree."""
    release = (entry / "release").read_text()
    directory = stage / "lib/modules" / release
    directory.mkdir(parents=True)
    info = directory / "modules.builtin.modinfo"
    host.run("objcopy", "--only-section=.modinfo", "-O", "binary", entry / "vmlinux.o", info)
    fields = re.findall(rb"(?:^|\0)\w+\.file=([^\0]*)", info.read_bytes())
    names = dict.fromkeys(b" ".join(fields).decode().split())
    (directory / "modules.builtin").write_text("".join(f"kernel/{name}.ko\n" for name in names))
    (directory / "modules.order").touch()
    host.run("/sbin/depmod", "--basedir", stage, release)


class Tree:
    """The kernel tree of this checkout, or of a commit, for one series and one configuration."""

    def __init__(self, build: Build, modules: list[str] | None = None):
        """Debian's configuration is trimmed to the modules, by default to those of the tests."""
        self.build = build
        self.modules = debian_config.for_tests() if modules is None else modules
        self.series = build.series
        self.options = build.options()
        self.pristine = overlay.pristine(self.series)
        root = history.files(build.commit)
        grafts = history.overlay_of(build.commit).files(self.series, self.pristine)
        self.files = {name: overlay.File(*file) for name, file in grafts.items()}
        self.family = f"{self.pristine.name}-{build.flavour}"
        self.top = host.cache("trees") / f"{self.family}-{host.digest(str(root))}"
        self.source = self.top / "linux"
        self.objects = self.source / "build"

    @contextmanager
    def grafted(self) -> Iterator[None]:
        """Lock the tree and bring its source up to date with the checkout."""
        with host.locked(self.top):
            if not self.top.exists():
                self._create()
            os.utime(self.top)
            self._graft()
            yield

    def _create(self) -> None:
        with host.staged(self.top) as stage:
            seeds = [
                path
                for path in host.entries(self.top.parent)
                if path.name.rpartition("-")[0] == self.family and (path / "built").exists()
            ]
            if not self._seed(stage, seeds):
                host.run("cp", "--archive", "--link", self.pristine, stage / "linux")
        host.prune(self.top.parent, keep=6, hours=24)

    def _seed(self, stage: Path, seeds: list[Path]) -> bool:
        """Copy the last used tree that is idle, or else wait for one."""
        for seed, wait in [(seed, False) for seed in seeds] + [(seed, True) for seed in seeds]:
            with host.locked(seed, wait) as held:
                if held and seed.exists():
                    self._copy(seed, stage)
                    return True
        return False

    def _copy(self, seed: Path, stage: Path) -> None:
        host.say("copying the kernel tree of another checkout or commit")
        (stage / "linux").mkdir()
        sources = [seed / "linux" / path.name for path in self.pristine.iterdir()]
        host.run("cp", "--archive", "--link", *sources, stage / "linux")
        host.run("cp", "--archive", seed / "linux/build", stage / "linux")
        host.run("cp", *(path for path in seed.iterdir() if path.is_file()), stage)
        # objtool's build does record absolute paths, and every object depends on objtool.
        for path in (stage / "linux/build/tools").rglob(".*"):
            if path.suffix in (".cmd", ".d"):
                path.write_bytes(path.read_bytes().replace(bytes(seed), bytes(self.top)))

    def _recall(self, name: str) -> str:
        path = self.top / name
        return path.read_text() if path.exists() else ""

    def _graft(self) -> None:
        """Write only the files that differ, so that kbuild rebuilds no more than it must."""
        before = set(json.loads(self._recall("grafted") or "[]"))
        # An interrupted graft must leave no file that the next one does not know of.
        (self.top / "grafted").write_text(json.dumps(sorted(before | set(self.files))))
        wanted = dict(self.files)
        for name in before - set(self.files):
            if (self.pristine / name).exists():
                wanted[name] = overlay.File.read(self.pristine / name)
            else:
                (self.source / name).unlink(missing_ok=True)
        for name, file in wanted.items():
            path = self.source / name
            if not path.exists() or overlay.File.read(path) != file:
                file.write(path)
        (self.top / "grafted").write_text(json.dumps(sorted(self.files)))

    def target(self, name: str) -> str:
        """What to ask kbuild for, to have this file or directory compiled."""
        name = os.path.normpath(name)
        if (self.source / name).is_dir():
            return f"{name}/"
        if not name.endswith(".o") and not (self.source / name).exists():
            raise host.Error(f"the kernel tree has no {name}", host.EXIT_USAGE)
        return re.sub(r"\.[cS]$", ".o", overlay.tails().get(name, name))

    def command(self, *arguments: str, objects: Path | None = None) -> list[host.Arg]:
        return [
            "make",
            f"--directory={self.source}",
            "--no-print-directory",
            f"--jobs={host.JOBS}",
            f"O={objects or self.objects}",
            "CC=ccache gcc",
            f"LOCALVERSION={self.build.local_version(self._recall('variant') or 'a')}",
            *arguments,
        ]

    def make(self, *arguments: str, objects: Path | None = None) -> None:
        """Run kbuild, showing its diagnostics and now and then how far it is."""
        command = self.command(*arguments, objects=objects)
        environment = kbuild_environment()
        # In a first build ccache could only miss, and a miss costs a quarter more.
        if not self._recall("built"):
            environment["CCACHE_DISABLE"] = "1"
        start = shown = time.monotonic()
        with host.child(*command, env=environment, stdout=subprocess.PIPE) as make:
            assert make.stdout
            for steps, line in enumerate(make.stdout, 1):
                if time.monotonic() - shown >= PROGRESS_SECONDS:
                    shown = time.monotonic()
                    step = " ".join(line.decode(errors="replace").split())
                    host.say(f"  {shown - start:4.0f} s, step {steps}: {step}")
            if make.wait():
                raise host.Error(f"the kernel's build failed in {self.source}")

    def _start_from_nothing(self, options: list[str], objects: Path) -> None:
        signing.trust(objects)
        fragment = objects / "requested.config"
        fragment.write_text("\n".join(options) + "\n")
        self.make(f"KCONFIG_ALLCONFIG={fragment}", "allnoconfig", objects=objects)

    def _start_from_debian(self, options: list[str], objects: Path) -> None:
        names = {option.partition("=")[0] for option in options}
        lines = debian_config.text(self.series).splitlines()
        lines = [line for line in lines if not names & set(re.findall(r"CONFIG_\w+", line))]
        (objects / ".config").write_text("\n".join([*lines, *options, ""]))
        self.make("olddefconfig", objects=objects)
        if self.modules:
            host.say(f"keeping only {len(self.modules)} modules and what they need")
            (objects / "lsmod").write_text("\n".join(["Module", *self.modules, ""]))
            self.make(f"LSMOD={objects}/lsmod", "localmodconfig", objects=objects)

    def write_config(self, options: list[str], objects: Path) -> None:
        """Insist on every option: Kconfig drops them silently."""
        objects.mkdir(exist_ok=True)
        if self.build.flavour == DEBIAN:
            self._start_from_debian(options, objects)
        else:
            self._start_from_nothing(options, objects)
        lines = (objects / ".config").read_text().splitlines()
        values = dict(line.split("=", 1) for line in lines if line.startswith("CONFIG_"))
        for option in options:
            name, _, value = option.partition("=")
            if values.get(name, "n") != value:
                raise host.Error(f"Linux {self.build} did not take {option}")

    def configure(self) -> None:
        kconfigs = {name: file for name, file in self.files.items() if "Kconfig" in name}
        state = host.digest(self.options, kconfigs)
        if self.build.flavour == DEBIAN:
            state = host.digest(state, self.modules)
        if self._recall("configured") != state:
            (self.top / "configured").unlink(missing_ok=True)
            self.write_config(self.options, self.objects)
            (self.top / "configured").write_text(state)

    def compile(self, variant: str, goal: str) -> None:
        """The variant ends the release string."""
        self.configure()
        signing.trust(self.objects)
        first = "" if self._recall("built") else " (the first time: 2,500 steps or more)"
        host.say(f"building Linux {self.build}, kernel {variant}{first}")
        (self.top / "variant").write_text(variant)
        self.make(goal)
        (self.top / "built").write_text("yes")

    def release(self) -> str:
        return (self.objects / "include/config/kernel.release").read_text().strip()

    def package(self, revision: str, directory: Path, *options: str) -> list[Path]:
        """The image and the headers. Each revision has a release of its own, to fall back to."""
        packages.need(*packages.KERNEL_PACKAGES)
        self.compile(revision, "all")
        version = f"{self.release().partition('-')[0]}-{revision}"
        names = [f"KDEB_PKGVERSION={version}", f"KDEB_CHANGELOG_DIST={image.SUITE}"]
        self.make("bindeb-pkg", *names, *options)
        # Debian's own linux-libc-dev stays.
        wanted = [*self.source.glob("linux-image-*.deb"), *self.source.glob("linux-headers-*.deb")]
        built = [host.deliver(path, directory) for path in wanted]
        for rest in self.source.glob(f"linux-*_{version}_*"):
            rest.unlink()
        return built

    def _unpack(self, variant: str, stage: Path) -> None:
        package, *_ = self.package(variant, stage, *FOR_GUESTS)
        (stage / "release").write_text(self.release())
        debian_kernel.unpack(package, self.release(), stage)

    def _link(self, variant: str, stage: Path) -> None:
        self.compile(variant, "bzImage")
        (stage / "release").write_text(self.release())
        signing.sign(self.objects / "arch/x86/boot/bzImage", stage / "vmlinuz")
        shutil.copy(self.objects / "System.map", stage)
        shutil.copy(self.objects / "vmlinux.o", stage)
        # The root's drivers are built in. With no /init in the initrd, the kernel mounts it.
        with open(stage / "initrd", "wb") as initrd:
            listing = b"file /release release 644 0 0\n"
            cpio = self.objects / "usr/gen_init_cpio"
            host.run(cpio, "-", input=listing, cwd=stage, stdout=initrd)

    def _install_modules(self, variant: str, stage: Path) -> None:
        self.compile(variant, "modules")
        self.make("--silent", "modules_install", f"INSTALL_MOD_PATH={stage}")
        # These lead back into the tree.
        for path in stage.glob("lib/modules/*/*"):
            if path.is_symlink():
                path.unlink()

    def inputs(self) -> dict[str, overlay.File]:
        """The grafted files that go into a kernel."""
        unbuilt = ("Documentation/", "tools/")
        return {name: file for name, file in self.files.items() if not name.startswith(unbuilt)}

    def state(self) -> str:
        """A digest of all that decides what its kernels are."""
        parts = [self.pristine.name, self.options, self.inputs(), signing.certificate()]
        modules = self.modules if self.build.flavour == DEBIAN else []
        return host.digest(*parts, self.build.commit, *modules)

    def kernels(self, variants: list[str], with_modules: bool = False) -> dict[str, Kernel]:
        """Builds that differ in their release string. Checkouts that agree share them."""
        state = self.state()
        store = host.cache("kernels")
        host.prune(store, keep=8, hours=1)
        kernels = {}
        is_debian = self.build.flavour == DEBIAN
        make = self._unpack if is_debian else self._link
        with_modules |= is_debian
        # Starting with the variant that was built last saves rebuilding what holds the string.
        for variant in sorted(variants, key=lambda name: name != self._recall("variant")):
            entry = host.cached(store / f"{state}-{variant}", partial(make, variant))
            release = (entry / "release").read_text()
            if with_modules:
                installed = host.cached(entry / "modules", partial(self._install_modules, variant))
            else:
                installed = host.cached(entry / "built-in", partial(index_built_in, entry))
            files = entry / "vmlinuz", entry / "initrd", installed / "lib/modules" / release
            package = next(entry.glob("linux-image-*.deb"), None)
            kernels[variant] = Kernel(release, *files, with_modules, package)
        return kernels


def is_quick() -> bool:
    return os.environ.get("KSU_QUICK", "0") not in ("", "0")


def pair(route: Route, with_modules: bool = False) -> tuple[Kernel, Kernel]:
    """The route's two kernels. Where they are of one build, that is linked twice."""
    first = route.old.variants[0]
    second = route.new.variants[route.old == route.new and not is_quick()]
    wanted = [(route.old, first), (route.new, second)]
    built = {}
    for build in dict.fromkeys(route):
        tree = Tree(build)
        with tree.grafted():
            variants = [variant for owner, variant in wanted if owner == build]
            built[build] = tree.kernels(variants, with_modules)
    return built[route.old][first], built[route.new][second]
