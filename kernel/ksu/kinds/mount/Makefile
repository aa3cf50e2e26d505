# SPDX-License-Identifier: GPL-2.0

obj-y += path.o
obj-y += tmpfs_name.o tmpfs_node.o tmpfs_tree.o
