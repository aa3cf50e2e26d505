// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps the new boot from reusing the ids of login sessions, by which logind names
 * the sessions, and reads and sets the registration of the audit daemon. This needs the
 * statics session_id and auditd_conn, auditd_set(), and the queues of records.
 */

#include <ksu/kinds/boot.h>
#include <ksu/kinds/netlink.h>
#include <ksu/kinds/sandbox.h>

/* This runs before user space starts, so no login can race with it. */
void ksu_login_reserve(unsigned int session)
{
	if (session != AUDIT_SID_UNSET && session > (unsigned int)atomic_read(&session_id))
		atomic_set(&session_id, session);
}

unsigned int ksu_login_last_session(void)
{
	return atomic_read(&session_id);
}

struct pid *ksu_audit_get_daemon(const struct net *net, u32 portid)
{
	const struct auditd_connection *daemon;

	guard(rcu)();
	daemon = rcu_dereference(auditd_conn);
	if (!daemon || !net_eq(daemon->net, net) || daemon->portid != portid)
		return NULL;
	return get_pid(daemon->pid);
}

int ksu_audit_set_daemon(struct pid *pid, struct net *net, u32 portid)
{
	bool ack = false;

	return auditd_set(pid, portid, net, NULL, &ack);
}

struct sk_buff_head *ksu_audit_queue(unsigned int index)
{
	struct sk_buff_head *queues[] = { &audit_hold_queue, &audit_retry_queue, &audit_queue };

	return index < ARRAY_SIZE(queues) ? queues[index] : NULL;
}
