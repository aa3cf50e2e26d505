// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps the new boot from reusing the ids of login sessions, by which logind names
 * the sessions, and tells which socket the audit daemon has registered. This needs the
 * statics session_id and auditd_conn.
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

bool ksu_audit_is_daemon(const struct net *net, u32 portid)
{
	const struct auditd_connection *daemon;

	guard(rcu)();
	daemon = rcu_dereference(auditd_conn);
	return daemon && net_eq(daemon->net, net) && daemon->portid == portid;
}
