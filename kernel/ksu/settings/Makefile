# SPDX-License-Identifier: GPL-2.0
#
# These let user space read or set parts of the machine's state for which the
# kernel has no interface.

obj-y += changed_files.o disks.o
obj-$(CONFIG_MODULES) += module_options.o
obj-$(CONFIG_SWAP) += swap_discard.o
