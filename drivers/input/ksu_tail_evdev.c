// SPDX-License-Identifier: GPL-2.0
/*
 * Translates between an open /dev/input/event* and its record. It works on the private
 * struct evdev and struct evdev_client of evdev.c throughout, and calls that file's
 * static functions. evdev.c may be a module, so this file must call nothing of KSU's.
 */

#include <linux/anon_inodes.h>
#include <ksu/kinds/input.h>

static_assert(BITS_TO_BYTES(KEY_CNT) == KSU_KEY_BITMAP_BYTES && LED_CNT <= 32);

/* A record, followed by the data that it points to. */
struct ksu_evdev_copy {
	struct ksu_evdev_rec rec;
	DECLARE_BITMAP(pressed, KEY_CNT);
	struct ksu_evdev_mask masks[EV_CNT];
	struct input_event events[];
};

static const clockid_t ksu_evdev_clocks[INPUT_CLK_MAX] = {
	[INPUT_CLK_REAL] = CLOCK_REALTIME,
	[INPUT_CLK_MONO] = CLOCK_MONOTONIC,
	[INPUT_CLK_BOOT] = CLOCK_BOOTTIME,
};

/*
 * The device of every restored file whose real device is gone. It is static because
 * those files outlive the restore. Its own locks guard it, as for any struct evdev.
 */
static struct evdev ksu_evdev_unplugged = {
	.client_list	= LIST_HEAD_INIT(ksu_evdev_unplugged.client_list),
	.client_lock	= __SPIN_LOCK_UNLOCKED(ksu_evdev_unplugged.client_lock),
	.mutex		= __MUTEX_INITIALIZER(ksu_evdev_unplugged.mutex),
};

static struct device *ksu_evdev_node_of(struct file *file)
{
	struct evdev_client *client = file->private_data;

	return READ_ONCE(client->evdev->exist) ? &client->evdev->dev : NULL;
}

static void ksu_evdev_copy_client(struct evdev_client *client, struct ksu_evdev_copy *copy)
{
	struct ksu_evdev_mask *mask = copy->masks;
	struct input_event *event = copy->events;

	lockdep_assert_held(&client->buffer_lock);

	for (unsigned int i = client->tail; i != client->head; i = (i + 1) & (client->bufsize - 1))
		*event++ = client->buffer[i];
	copy->rec.events = (struct ksu_bytes){ copy->events, (void *)event - (void *)copy->events };

	for (unsigned int type = 0; type < EV_CNT; type++) {
		if (!client->evmasks[type])
			continue;
		mask->type = type;
		bitmap_to_arr32(mask->codes, client->evmasks[type], evdev_get_mask_cnt(type));
		mask++;
	}
	copy->rec.masks = (struct ksu_bytes){ copy->masks, (void *)mask - (void *)copy->masks };

	copy->rec.clock = ksu_evdev_clocks[client->clk_type];
	copy->rec.grabbed = rcu_access_pointer(client->evdev->grab) == client;
	copy->rec.revoked = client->revoked;
}

static void ksu_evdev_copy_device(struct input_dev *dev, struct ksu_evdev_copy *copy)
{
	lockdep_assert_held(&dev->event_lock);

	bitmap_copy(copy->pressed, dev->key, KEY_CNT);
	copy->rec.held_keys = KSU_BYTES_OF(copy->pressed);
	bitmap_to_arr32(&copy->rec.leds, dev->led, LED_CNT);
	copy->rec.repeat_delay_ms = dev->rep[REP_DELAY];
	copy->rec.repeat_period_ms = dev->rep[REP_PERIOD];
}

static void *ksu_evdev_describe(struct file *file)
{
	struct evdev_client *client = file->private_data;
	struct input_dev *dev = client->evdev->handle.dev;
	struct ksu_evdev_copy *copy;

	copy = kvzalloc(struct_size(copy, events, client->bufsize), GFP_KERNEL);
	if (!copy || !dev)
		return copy;

	/* Copy both under one lock, so that each key is either down or has its release queued. */
	spin_lock_irq(&dev->event_lock);
	spin_lock(&client->buffer_lock);
	ksu_evdev_copy_client(client, copy);
	ksu_evdev_copy_device(dev, copy);
	spin_unlock(&client->buffer_lock);
	spin_unlock_irq(&dev->event_lock);
	return copy;
}

static struct file *ksu_evdev_open_unplugged(unsigned int flags)
{
	struct evdev_client *client = kzalloc(sizeof(*client), GFP_KERNEL);
	struct file *file;

	if (!client)
		return ERR_PTR(-ENOMEM);
	init_waitqueue_head(&client->wait);
	spin_lock_init(&client->buffer_lock);
	client->evdev = &ksu_evdev_unplugged;

	file = anon_inode_getfile("[evdev]", &evdev_fops, client, flags);
	if (IS_ERR(file))
		kfree(client);
	else
		evdev_attach_client(client->evdev, client);
	return file;
}

static int ksu_evdev_restore_mask(struct evdev_client *client, const struct ksu_evdev_mask *mask)
{
	size_t count = mask->type < EV_CNT ? evdev_get_mask_cnt(mask->type) : 0;
	unsigned long *codes;

	if (!count)
		return -EINVAL;
	codes = bitmap_zalloc(count, GFP_KERNEL);
	if (!codes)
		return -ENOMEM;
	bitmap_from_arr32(codes, mask->codes, count);

	spin_lock_irq(&client->buffer_lock);
	swap(client->evmasks[mask->type], codes);
	spin_unlock_irq(&client->buffer_lock);
	bitmap_free(codes);
	return 0;
}

static void ksu_evdev_restore_events(struct evdev_client *client, const struct ksu_bytes *events)
{
	const struct input_event *event = events->data, *end = events->data + events->len;

	spin_lock_irq(&client->buffer_lock);
	client->packet_head = client->head = client->tail;
	for (; event < end; event++)
		__pass_event(client, event);
	spin_unlock_irq(&client->buffer_lock);
}

static int ksu_evdev_restore(struct file *file, const void *data)
{
	const struct ksu_evdev_rec *rec = data;
	const struct ksu_evdev_mask *mask = rec->masks.data;
	struct evdev_client *client = file->private_data;
	int err = evdev_set_clk_type(client, rec->clock);

	for (size_t i = 0; i < rec->masks.len / sizeof(*mask) && !err; i++)
		err = ksu_evdev_restore_mask(client, &mask[i]);
	if (err)
		return err;

	client->revoked = rec->revoked;
	ksu_evdev_restore_events(client, &rec->events);

	guard(mutex)(&client->evdev->mutex);
	return rec->grabbed && client->evdev->exist ? evdev_grab(client->evdev, client) : 0;
}

/* The input core ignores an event if the device lacks the setting, or has that value already. */
static void ksu_evdev_set_device(struct input_handle *handle, const struct ksu_evdev_rec *rec)
{
	for (unsigned int led = 0; led < LED_CNT; led++)
		input_inject_event(handle, EV_LED, led, !!(rec->leds & BIT(led)));
	input_inject_event(handle, EV_REP, REP_DELAY, rec->repeat_delay_ms);
	input_inject_event(handle, EV_REP, REP_PERIOD, rec->repeat_period_ms);
	input_inject_event(handle, EV_SYN, SYN_REPORT, 0);
}

/* Queues an event with the value 0, and a SYN_REPORT, for this client alone. */
static void ksu_evdev_send_event(struct evdev_client *client, u16 type, u16 code)
{
	ktime_t now = ktime_get();
	ktime_t times[INPUT_CLK_MAX] = {
		[INPUT_CLK_REAL] = ktime_mono_to_real(now),
		[INPUT_CLK_MONO] = now,
		[INPUT_CLK_BOOT] = ktime_mono_to_any(now, TK_OFFS_BOOT),
	};
	struct input_value values[] = { { type, code, 0 }, { EV_SYN, SYN_REPORT, 0 } };

	lockdep_assert_held(&client->evdev->handle.dev->event_lock);

	evdev_pass_values(client, values, ARRAY_SIZE(values), times);
}

/*
 * Reports the release of each key that was let go during the pause, so that it does
 * not stick. Axes and switches may have moved too. SYN_DROPPED tells the program to
 * read their state again.
 */
static void ksu_evdev_catch_up(struct evdev_client *client, const struct ksu_bytes *pressed)
{
	struct input_dev *dev = client->evdev->handle.dev;
	DECLARE_BITMAP(keys, KEY_CNT) = {};
	unsigned int key;

	lockdep_assert_held(&client->evdev->mutex);

	memcpy(keys, pressed->data, pressed->len);
	spin_lock_irq(&dev->event_lock);
	bitmap_andnot(keys, keys, dev->key, KEY_CNT);
	for_each_set_bit(key, keys, KEY_CNT)
		ksu_evdev_send_event(client, EV_KEY, key);
	if (test_bit(EV_ABS, dev->evbit) || test_bit(EV_SW, dev->evbit))
		ksu_evdev_send_event(client, EV_SYN, SYN_DROPPED);
	spin_unlock_irq(&dev->event_lock);
}

static void ksu_evdev_commit(struct file *file, const void *data)
{
	struct evdev_client *client = file->private_data;
	const struct ksu_evdev_rec *rec = data;

	guard(mutex)(&client->evdev->mutex);
	if (!client->evdev->exist || client->revoked)
		return;
	ksu_evdev_set_device(&client->evdev->handle, rec);
	ksu_evdev_catch_up(client, &rec->held_keys);
}

const struct ksu_input_driver ksu_evdev_driver = {
	.fops		= &evdev_fops,
	.node_of	= ksu_evdev_node_of,
	.describe	= ksu_evdev_describe,
	.open_unplugged	= ksu_evdev_open_unplugged,
	.restore	= ksu_evdev_restore,
	.commit		= ksu_evdev_commit,
};
EXPORT_SYMBOL_GPL(ksu_evdev_driver);
