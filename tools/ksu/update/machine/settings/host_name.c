// SPDX-License-Identifier: GPL-2.0
/* The host name and the NIS domain name. */
#include <sys/utsname.h>
#include <unistd.h>

#include "machine/machine.h"

enum { HOST_NAME, DOMAIN_NAME };

static void save_names(struct machine_save *s)
{
	struct utsname uts;

	uname(&uts);
	items_add_text(&s->items, HOST_NAME, uts.nodename);
	items_add_text(&s->items, DOMAIN_NAME, uts.domainname);
}

static int replay_names(struct machine_replay *r, struct items items)
{
	items_for_each(item, items)
		if ((item->type == HOST_NAME ? sethostname : setdomainname)(item->data, item->len))
			return replay_fail(r, "%m");
	return 0;
}

static const struct part host_name = {
	.name = "the host name",
	.save = save_names,
	.replay[STEP_SETTINGS] = replay_names,
};

register_part(host_name);
