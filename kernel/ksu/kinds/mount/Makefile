# SPDX-License-Identifier: GPL-2.0

obj-y += filesystem.o flags.o mount.o mount_ns.o ns_file.o peer_group.o
obj-y += detached.o init_mount.o superblock.o
obj-y += late_root.o loose_tree.o masks.o ns_mount.o ns_place.o
obj-$(CONFIG_PROC_FS) += proc_instance.o
obj-y += deleted_dir.o dm_minor.o inode.o inode_path.o path.o path_name.o
obj-y += tmpfs_name.o tmpfs_node.o tmpfs_tree.o tmpfs_xattr.o
obj-y += autofs.o init_ns.o kernel_fs.o ownership.o unjournalled.o
