# SPDX-License-Identifier: GPL-2.0
"""What the server and its peer agree on."""

import base64
import hashlib
import subprocess

# The first three bytes of each path's addresses. The peer's ends in 1, and the server's in 2.
PATHS = {
    "static": "192.0.2",
    "ifupdown": "10.0.1",
    "networkd": "10.0.2",
    "bridge": "10.0.3",
    "wireguard": "10.0.4",
    "tun": "10.0.5",
}
ECHO_PORT = 7000
WIREGUARD_PORT = 51820
VLAN = 7
LEASE_SECONDS = 600
# Three updates and a fallback.
UPDATES = range(4)
# The server writes this on the serial line when the admin is to update it.
CUE = "A new kernel is waiting."


def passphrase():
    """It is computed, so that it is in none of the job's own files."""
    return hashlib.sha256(b"passphrase").hexdigest()[:24]


def private_key(owner):
    return base64.b64encode(hashlib.sha256(owner.encode()).digest()).decode()


def public_key(owner):
    return subprocess.check_output(["wg", "pubkey"], input=private_key(owner), text=True).strip()
