// SPDX-License-Identifier: GPL-2.0
/*
 * Gives kernel/ksu/kinds/net/unix*.c the static functions of af_unix.c that they
 * need: those that allocate, bind and look up names, the destructor of a message,
 * and the accounting of the files that a message passes.
 */

#include <ksu/kinds/unix.h>

struct unix_address *ksu_unix_create_addr(struct sockaddr_un *name, int len)
{
	return unix_create_addr(name, len);
}

void ksu_unix_release_addr(struct unix_address *addr)
{
	unix_release_addr(addr);
}

int ksu_unix_bind_abstract(struct sock *sk, struct sockaddr_un *name, int len)
{
	return unix_bind_abstract(sk, name, len);
}

/*
 * Binds @sk to the socket inode at @path, as unix_bind_bsd() does once it has
 * created that inode. On success, @sk takes over the reference to @addr.
 */
int ksu_unix_bind_path(struct sock *sk, struct unix_address *addr, const struct path *path)
{
	unsigned int old_hash = sk->sk_hash, hash;
	struct sock *other;

	other = unix_find_socket_byinode(d_backing_inode(path->dentry));
	if (other) {
		sock_put(other);
		return -EADDRINUSE;
	}

	path_get(path);
	hash = unix_bsd_hash(d_backing_inode(path->dentry));
	unix_table_double_lock(sock_net(sk), old_hash, hash);
	unix_sk(sk)->path = *path;
	__unix_set_addr_hash(sock_net(sk), sk, addr, hash);
	unix_table_double_unlock(sock_net(sk), old_hash, hash);
	unix_insert_bsd_socket(sk);
	return 0;
}

struct sock *ksu_unix_find_other(struct sockaddr_un *name, int len, int type)
{
	return unix_find_other(&init_net, name, len, type);
}

/* Makes @skb drop its sender's pid and its files when it is freed. */
void ksu_unix_set_destructor(struct sk_buff *skb)
{
	skb->destructor = unix_wfree;
}

/* Counts the files of @skb as in flight to @sk, also for the garbage collector. */
void ksu_unix_scm_stat_add(struct sock *sk, struct sk_buff *skb)
{
	scm_stat_add(sk, skb);
}
