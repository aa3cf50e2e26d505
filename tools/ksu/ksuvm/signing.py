# SPDX-License-Identifier: GPL-2.0
"""Sign the guest's kernels, so that each can start the others under lockdown.

The key is made on first use and lies in the cache, unprotected. It is for test
guests alone.
"""

from pathlib import Path

from . import host

# The guest's CONFIG_SYSTEM_TRUSTED_KEYS, which is relative to the kernel's objects.
CERTIFICATE = "guest.pem"
KEY = "guest.key"


def _create(stage: Path) -> None:
    command = "openssl req -x509 -newkey rsa:2048 -noenc -sha256 -days 36500".split()
    names = ["-subj", "/CN=KSU test guest", "-keyout", KEY, "-out", CERTIFICATE]
    host.run(*command, *names, cwd=stage)


def _keys() -> Path:
    return host.cached(host.cache("keys") / "guest", _create)


def certificate() -> str:
    return (_keys() / CERTIFICATE).read_text()


def trust(objects: Path) -> None:
    """Have the kernel that is built in this directory trust the key."""
    path = objects / CERTIFICATE
    if not path.exists() or path.read_text() != certificate():
        path.write_text(certificate())


def sign(image: Path, signed: Path) -> None:
    keys = _keys()
    host.run("sbsign", "--key", keys / KEY, "--cert", keys / CERTIFICATE, "--output", signed, image)
