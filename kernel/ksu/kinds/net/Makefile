# SPDX-License-Identifier: GPL-2.0

obj-y += announce.o await.o options.o reset.o socket.o stamping.o
obj-y += datagram.o error_queue.o raw.o tun.o
obj-y += link_cursor.o link_files.o net_ns.o net_ns_list.o net_sysctls.o
obj-y += devices.o netlink.o netlink_protocol.o rtnl.o

obj-$(CONFIG_AUDIT) += audit.o
obj-$(subst m,y,$(CONFIG_NETFILTER_NETLINK_LOG)) += nflog.o
obj-$(filter y,$(CONFIG_PACKET)) += packet.o
obj-$(CONFIG_SYN_COOKIES) += syncookies.o
obj-$(CONFIG_UNIX) += unix.o unix_queue.o unix_redeliver.o
obj-$(subst m,y,$(CONFIG_WIREGUARD)) += wireguard.o
