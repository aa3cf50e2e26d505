// SPDX-License-Identifier: GPL-2.0
/* Takes the sections of the firewall through a save or a replay. */
#include "machine/firewall/firewall.h"

/* Rules refer to IP sets, and the lists of the match "recent" exist only with their rules. */
static const struct firewall_section *const sections[] = {
	&ipset_section,
	&iptables_section,
	&nftables_section,
	&recent_section,
};

static void prepare_firewall(struct machine_save *s __attr(unused))
{
	subsystem_is_active(NFNL_SUBSYS_IPSET);
	subsystem_is_active(NFNL_SUBSYS_NFTABLES);
	prepare_refusals();
}

static void save_firewall(struct machine_save *s)
{
	struct firewall_save f = { .machine = s };

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		sections[i]->save(&f);
		if (f.items.len)
			items_add_list(&s->items, i, &f.items);
		items_free(&f.items);
	}
	items_free(&f.recent_matches);
	items_free(&f.legacy_chains);
	refuse_the_rest(s);
}

static int replay_firewall(struct machine_replay *r, struct items items)
{
	items_for_each(item, items)
		if (sections[item->type]->replay(r, item_children(item)))
			return -1;
	return 0;
}

static int verify_firewall(struct machine_replay *r, struct items items)
{
	items_for_each(item, items) {
		const struct firewall_section *section = sections[item->type];

		if (section->verify && section->verify(r, item_children(item)))
			return -1;
	}
	return 0;
}

static const struct part firewall = {
	.name = "the firewall",
	.per_namespace = true,
	.essential = true,
	.prepare = prepare_firewall,
	.save = save_firewall,
	.replay[STEP_FIREWALL] = replay_firewall,
	.replay[STEP_VERIFY] = verify_firewall,
};

register_part(firewall);
