// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the messages in System V and POSIX message queues.
 *
 * From msgutil.c this needs alloc_msg(), struct msg_msgseg, DATALEN_MSG and DATALEN_SEG.
 */

#include <ksu/kinds/ipc.h>

void ksu_message_save(struct ksu_save *s, const struct msg_msg *msg, ksu_id_t queue)
{
	struct ksu_ipc_message_rec rec = { .type = msg->m_type };
	size_t done = min(msg->m_ts, DATALEN_MSG);

	ksu_blob_append(s, &rec.data, msg + 1, done);
	for (const struct msg_msgseg *seg = msg->next; seg; seg = seg->next, done += DATALEN_SEG)
		ksu_blob_append(s, &rec.data, seg + 1, min(msg->m_ts - done, DATALEN_SEG));
	ksu_emit(s, ipc_message, 0, queue, &rec);
}

struct msg_msg *ksu_message_restore(const struct ksu_object *obj)
{
	const struct ksu_ipc_message_rec *rec = ksu_rec(obj, ipc_message);
	struct msg_msg *msg = alloc_msg(rec->data.len);
	size_t done = min(rec->data.len, DATALEN_MSG);

	if (!msg)
		return NULL;
	msg->m_type = rec->type;
	msg->m_ts = rec->data.len;
	memcpy(msg + 1, rec->data.data, done);
	for (struct msg_msgseg *seg = msg->next; seg; seg = seg->next, done += DATALEN_SEG)
		memcpy(seg + 1, rec->data.data + done, min(msg->m_ts - done, DATALEN_SEG));

	if (security_msg_msg_alloc(msg)) {
		free_msg(msg);
		return NULL;
	}
	return msg;
}
