# SPDX-License-Identifier: GPL-2.0
"""Make a kernel that a guest can boot out of a package in Debian's configuration."""

import shutil
import tempfile
from pathlib import Path

from . import host, image

# The guest may have no udev, so the initrd loads the drivers of its adapter and its ports too.
DRIVERS = ["virtio_pci", "virtio_blk", "virtio_net", "virtio_console", "crc32c", "ext4"]
INIT = f"""#!/bin/busybox sh
set -e
busybox mkdir -p /dev /root
busybox mount -t devtmpfs devtmpfs /dev
for module in /modules/*.ko; do busybox insmod $module; done
busybox mount -t ext4 /dev/vda /root
busybox mount --move /dev /root/dev
exec busybox switch_root /root {image.INIT}
"""


def module_files(root: Path, release: str) -> list[Path]:
    """Those of the drivers, each after the ones that it depends on."""
    options = [f"--dirname={root}", f"--set-version={release}", "--config=/dev/null"]
    lines = host.output("modprobe", *options, "--show-depends", "--all", *DRIVERS).splitlines()
    return list(dict.fromkeys(Path(x.split()[1]) for x in lines if x.startswith("insmod ")))


def fetch_busybox(stage: Path) -> None:
    """Installing it would remove the package busybox."""
    host.run("apt-get", "--quiet", "download", "busybox-static", cwd=stage)
    host.run("dpkg-deb", "--extract", *stage.glob("*.deb"), stage)


def write_initrd(root: Path, release: str, initrd: Path) -> None:
    busybox = host.cached(host.cache("busybox") / image.SUITE, fetch_busybox)
    with tempfile.TemporaryDirectory(prefix="ksu-initrd-") as scratch:
        top = Path(scratch)
        for name in ("bin", "modules"):
            (top / name).mkdir()
        shutil.copy(busybox / "bin/busybox", top / "bin")
        (top / "init").write_text(INIT)
        (top / "init").chmod(0o755)
        for number, path in enumerate(module_files(root, release)):
            with open(top / f"modules/{number:02}.ko", "wb") as module:
                host.run("xz", "--decompress", "--force", "--stdout", path, stdout=module)
        names = "".join(f"{path.relative_to(top)}\n" for path in sorted(top.rglob("*")))
        options = ["--create", "--quiet", "--format=newc", "--owner=0:0", f"--file={initrd}"]
        host.run("cpio", *options, input=names.encode(), cwd=top)


def unpack(package: Path, release: str, stage: Path) -> None:
    """Lay out vmlinuz, initrd and modules/ as for any other kernel of the guest."""
    root = stage / "modules"
    host.run("dpkg-deb", "--extract", package, root)
    host.run("depmod", "--basedir", root, release)
    shutil.move(root / f"boot/vmlinuz-{release}", stage / "vmlinuz")
    # This one leads back into the tree.
    (root / "lib/modules" / release / "build").unlink(missing_ok=True)
    write_initrd(root, release, stage / "initrd")
