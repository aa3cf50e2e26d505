// SPDX-License-Identifier: GPL-2.0
/*
 * Lets KSU read and create the groups of the packet log. This needs the table of instances,
 * and the functions that create, set up and flush one. It may end up in a module, so it calls
 * nothing of KSU's.
 */

#include <ksu/kinds/nflog.h>

static void ksu_nflog_visit(struct nfulnl_instance *group, bool flush, ksu_nflog_visitor_t visit,
			    void *data)
{
	struct ksu_nflog_group_rec rec;

	spin_lock_bh(&group->lock);
	if (flush)
		__nfulnl_flush(group);
	rec = (struct ksu_nflog_group_rec){
		.group = group->group_num,
		.copy_mode = group->copy_mode,
		.copy_range = group->copy_range,
		.flags = group->flags,
		.buffer_size = group->nlbufsiz,
		.threshold = group->qthreshold,
		.timeout = group->flushtimeout,
		.sequence = group->seq,
		.global_sequence = atomic_read(&nfnl_log_pernet(group->net)->global_seq),
	};
	spin_unlock_bh(&group->lock);
	if (rec.copy_mode != NFULNL_COPY_DISABLED)
		visit(group->peer_user_ns == &init_user_ns ? &rec : NULL, data);
}

void ksu_nflog_for_each(struct net *net, u32 portid, bool flush, ksu_nflog_visitor_t visit,
			void *data)
{
	struct nfnl_log_net *log = nfnl_log_pernet(net);
	struct nfulnl_instance *group;

	guard(rcu)();
	for (unsigned int i = 0; i < INSTANCE_BUCKETS; i++)
		hlist_for_each_entry_rcu(group, &log->instance_table[i], hlist)
			if (group->peer_portid == portid)
				ksu_nflog_visit(group, flush, visit, data);
}
EXPORT_SYMBOL_GPL(ksu_nflog_for_each);

/* Even if this fails, the group ends when its socket is closed. */
int ksu_nflog_bind(struct net *net, u32 portid, const struct ksu_nflog_group_rec *rec)
{
	struct nfulnl_instance *group = instance_create(net, rec->group, portid, &init_user_ns);
	int err;

	if (IS_ERR(group))
		return PTR_ERR(group);
	err = nfulnl_set_mode(group, rec->copy_mode, rec->copy_range) ?:
	      nfulnl_set_nlbufsiz(group, rec->buffer_size);
	spin_lock_bh(&group->lock);
	group->flags = rec->flags;
	group->qthreshold = rec->threshold;
	group->flushtimeout = rec->timeout;
	group->seq = rec->sequence;
	spin_unlock_bh(&group->lock);
	atomic_set(&nfnl_log_pernet(net)->global_seq, rec->global_sequence);
	instance_put(group);
	return err;
}
EXPORT_SYMBOL_GPL(ksu_nflog_bind);
