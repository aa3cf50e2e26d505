# SPDX-License-Identifier: GPL-2.0

obj-y += code.o context.o fd_table.o file.o lock.o named.o outsider.o
obj-y += gone.o peak.o plain_file.o seq.o
obj-y += kernfs_file.o pidfd.o pipe.o pressure.o proc_file.o proc_name.o proc_net.o
obj-y += disconnect.o held.o quiet.o subtree.o tie.o

obj-$(CONFIG_FANOTIFY) += fanotify.o fanotify_mark.o watched.o
obj-$(CONFIG_INOTIFY_USER) += inotify.o watched.o
