// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps the new boot from reusing the ids of login sessions, by which logind names
 * the sessions. This needs the static session_id.
 */

#include <ksu/kinds/sandbox.h>

/* This runs before user space starts, so no login can race with it. */
void ksu_login_reserve(unsigned int session)
{
	if (session != AUDIT_SID_UNSET && session > (unsigned int)atomic_read(&session_id))
		atomic_set(&session_id, session);
}
