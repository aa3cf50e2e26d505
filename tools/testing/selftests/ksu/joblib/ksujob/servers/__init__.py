# SPDX-License-Identifier: GPL-2.0
"""Debian's servers in the guest, and their clients in the peer."""
