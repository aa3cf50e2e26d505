// SPDX-License-Identifier: GPL-2.0
/* Login sessions, which logind names by their ids. Compiled as part of kernel/audit.c. */

#include <ksu/kinds/sandbox.h>

/* Runs before there is any user space to log in. */
void ksu_login_reserve(unsigned int session)
{
	if (session != AUDIT_SID_UNSET && session > (unsigned int)atomic_read(&session_id))
		atomic_set(&session_id, session);
}
