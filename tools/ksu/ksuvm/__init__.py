# SPDX-License-Identifier: GPL-2.0
"""Build KSU kernels and run them in throw-away guests."""
