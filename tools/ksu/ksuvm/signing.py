# SPDX-License-Identifier: GPL-2.0
"""Sign the guest's kernels and modules, so that they are accepted under lockdown.

The key is made on first use and lies in the cache, unprotected. It is for test
guests alone.
"""

from pathlib import Path

from . import host

CERTIFICATE = "guest.pem"
KEY = "guest.key"
# The guest's CONFIG_MODULE_SIG_KEY, which is relative to the kernel's objects.
MODULE_KEY = "guest.pem"


def _create(stage: Path) -> None:
    command = "openssl req -x509 -newkey rsa:2048 -noenc -sha256 -days 36500".split()
    names = ["-subj", "/CN=KSU test guest", "-keyout", KEY, "-out", CERTIFICATE]
    host.run(*command, *names, cwd=stage)


def _keys() -> Path:
    return host.cached(host.cache("keys") / "guest", _create)


def certificate() -> str:
    return (_keys() / CERTIFICATE).read_text()


def trust(objects: Path) -> None:
    """Have the kernel that is built in this directory trust the key, and sign modules with it."""
    path = objects / MODULE_KEY
    both = (_keys() / KEY).read_text() + certificate()
    if not path.exists() or path.read_text() != both:
        path.write_text(both)


def sign(image: Path, signed: Path) -> None:
    keys = _keys()
    host.run("sbsign", "--key", keys / KEY, "--cert", keys / CERTIFICATE, "--output", signed, image)
