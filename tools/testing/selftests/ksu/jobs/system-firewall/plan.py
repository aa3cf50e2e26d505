# SPDX-License-Identifier: GPL-2.0
"""What the guest and the peer agree on."""

import os

GUEST, GUEST6, PEER = (os.environ[f"KSU_{name}"] for name in ("GUEST", "GUEST6", "PEER"))

# The peer takes orders on CONTROL. It echoes what it gets on the next three.
CONTROL, DIRECT, FORWARDED, MASQUERADED, PROBED = range(7000, 7005)

# More addresses of the peer, each for another way to ban one.
BANNED = BY_NFTABLES, BY_IPSET, BY_LEGACY = "192.0.2.66", "192.0.2.67", "192.0.2.68"
