// SPDX-License-Identifier: GPL-2.0
/*
 * Translates between an open /dev/input/mice or /dev/input/mouse* and its record. It
 * works on the private struct mousedev and struct mousedev_client of mousedev.c
 * throughout, and calls that file's static functions. mousedev.c may be a module, so
 * this file must call nothing of KSU's.
 */

#include <linux/anon_inodes.h>
#include <ksu/kinds/input.h>

/* The record's values and limits rely on these numbers. */
static_assert(MOUSEDEV_EMUL_PS2 == 0 && MOUSEDEV_EMUL_IMPS == 1 && MOUSEDEV_EMUL_EXPS == 2);
static_assert(PACKET_QUEUE_LEN == 16 && MOUSEDEV_SEQ_LEN == 6);

/* A record, followed by the data that it points to. */
struct ksu_mousedev_copy {
	struct ksu_mousedev_rec rec;
	struct ksu_mouse_motion motions[PACKET_QUEUE_LEN];
	u8 unread[sizeof_field(struct mousedev_client, ps2)];
};

/*
 * The device of every restored file whose real mouse is gone. It is static because
 * those files outlive the restore. Its own locks guard it, as for any struct mousedev.
 */
static struct mousedev ksu_mousedev_unplugged = {
	.wait		= __WAIT_QUEUE_HEAD_INITIALIZER(ksu_mousedev_unplugged.wait),
	.client_list	= LIST_HEAD_INIT(ksu_mousedev_unplugged.client_list),
	.client_lock	= __SPIN_LOCK_UNLOCKED(ksu_mousedev_unplugged.client_lock),
	.mutex		= __MUTEX_INITIALIZER(ksu_mousedev_unplugged.mutex),
	.close_device	= mousedev_close_device,
};

static struct device *ksu_mousedev_node_of(struct file *file)
{
	struct mousedev_client *client = file->private_data;

	return READ_ONCE(client->mousedev->exist) ? &client->mousedev->dev : NULL;
}

/*
 * Copies the queued packets, and returns their size in bytes. That includes the packet
 * at the head, in which the driver accumulates new motion.
 */
static size_t ksu_mousedev_copy_motions(struct mousedev_client *client, struct ksu_mouse_motion *to)
{
	unsigned int count = (client->head - client->tail) % PACKET_QUEUE_LEN + 1;

	lockdep_assert_held(&client->packet_lock);

	for (unsigned int i = 0; i < count; i++) {
		struct mousedev_motion *p = &client->packets[(client->tail + i) % PACKET_QUEUE_LEN];

		to[i] = (struct ksu_mouse_motion){ p->dx, p->dy, p->dz, p->buttons };
	}
	return count * sizeof(*to);
}

static void *ksu_mousedev_describe(struct file *file)
{
	struct ksu_mousedev_copy *copy = kzalloc(sizeof(*copy), GFP_KERNEL);
	struct mousedev_client *client = file->private_data;
	size_t size;

	if (!copy)
		return NULL;

	spin_lock_irq(&client->packet_lock);
	size = ksu_mousedev_copy_motions(client, copy->motions);
	memcpy(copy->unread, client->ps2 + client->bufsiz - client->buffer, client->buffer);
	copy->rec = (struct ksu_mousedev_rec){
		.protocol	= client->mode,
		.imps_knocks	= client->impsseq,
		.explorer_knocks = client->imexseq,
		.motions	= { copy->motions, size },
		.has_news	= client->ready,
		.unread		= { copy->unread, client->buffer },
		.reported_buttons = client->last_buttons,
		.x		= client->pos_x,
		.y		= client->pos_y,
	};
	spin_unlock_irq(&client->packet_lock);
	return copy;
}

static struct file *ksu_mousedev_open_unplugged(unsigned int flags)
{
	struct mousedev_client *client = kzalloc(sizeof(*client), GFP_KERNEL);
	struct file *file;

	if (!client)
		return ERR_PTR(-ENOMEM);
	spin_lock_init(&client->packet_lock);
	client->mousedev = &ksu_mousedev_unplugged;

	file = anon_inode_getfile("[mousedev]", &mousedev_fops, client, flags);
	if (IS_ERR(file))
		kfree(client);
	else
		mousedev_attach_client(client->mousedev, client);
	return file;
}

static int ksu_mousedev_restore(struct file *file, const void *data)
{
	const struct ksu_mousedev_rec *rec = data;
	const struct ksu_mouse_motion *m = rec->motions.data;
	struct mousedev_client *client = file->private_data;

	spin_lock_irq(&client->packet_lock);
	client->tail = 0;
	client->head = rec->motions.len / sizeof(*m) - 1;
	for (unsigned int i = 0; i <= client->head; i++, m++)
		client->packets[i] = (struct mousedev_motion){ m->dx, m->dy, m->dz, m->buttons };
	memcpy(client->ps2, rec->unread.data, rec->unread.len);
	client->buffer = client->bufsiz = rec->unread.len;
	client->mode = rec->protocol;
	client->impsseq = rec->imps_knocks;
	client->imexseq = rec->explorer_knocks;
	client->ready = rec->has_news;
	client->last_buttons = rec->reported_buttons;
	client->pos_x = rec->x;
	client->pos_y = rec->y;
	spin_unlock_irq(&client->packet_lock);
	return 0;
}

/* Reports the buttons if they have changed during the pause, so that none of them sticks. */
static void ksu_mousedev_commit(struct file *file, const void *data)
{
	struct mousedev_client *client = file->private_data;
	struct mousedev *mousedev = client->mousedev;
	struct mousedev_hw_data no_motion = {};

	local_irq_disable();
	if (client->packets[client->head].buttons != mousedev->packet.buttons)
		mousedev_notify_readers(mousedev, &no_motion);
	local_irq_enable();
}

const struct ksu_input_driver ksu_mousedev_driver = {
	.fops		= &mousedev_fops,
	.node_of	= ksu_mousedev_node_of,
	.describe	= ksu_mousedev_describe,
	.open_unplugged	= ksu_mousedev_open_unplugged,
	.restore	= ksu_mousedev_restore,
	.commit		= ksu_mousedev_commit,
};
EXPORT_SYMBOL_GPL(ksu_mousedev_driver);
