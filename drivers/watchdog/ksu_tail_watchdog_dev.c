// SPDX-License-Identifier: GPL-2.0
/*
 * Gives KSU access to the watchdogs. It uses the class and the static functions of
 * watchdog_dev.c. That may be in a module, so this file must call nothing of KSU's.
 */

#include <linux/cleanup.h>
#include <linux/rcupdate.h>
#include <ksu/kinds/watchdog.h>

/* In &watchdog_core_data.status: the watchdog would be active, but for the update. */
#define _WDOG_KSU_STOPPED	31

struct ksu_wd_visit {
	void (*fn)(struct watchdog_device *wdd, void *data);
	void *data;
};

static int ksu_wd_visit(struct device *dev, void *data)
{
	struct watchdog_core_data *wd_data = container_of(dev, struct watchdog_core_data, dev);
	const struct ksu_wd_visit *visit = data;

	guard(mutex)(&wd_data->lock);
	if (wd_data->wdd)
		visit->fn(wd_data->wdd, visit->data);
	return 0;
}

static void ksu_wd_for_each(void (*fn)(struct watchdog_device *wdd, void *data), void *data)
{
	class_for_each_device(&watchdog_class, NULL, &(struct ksu_wd_visit){ fn, data },
			      ksu_wd_visit);
}

static bool ksu_wd_is_open(const struct watchdog_device *wdd)
{
	return test_bit(_WDOG_DEV_OPEN, &wdd->wd_data->status);
}

/* A stop that fails leaves WDOG_HW_RUNNING clear, and the core might then ignore all pings. */
static int ksu_wd_stop(struct watchdog_device *wdd)
{
	bool was_running = watchdog_hw_running(wdd);

	if (!watchdog_stop(wdd))
		return 0;
	assign_bit(WDOG_HW_RUNNING, &wdd->status, was_running);
	return -EBUSY;
}

/* Returns why @wdd would count during the update, or NULL. */
static const char *ksu_wd_suspend(struct watchdog_device *wdd)
{
	if (watchdog_active(wdd)) {
		if (test_bit(WDOG_NO_WAY_OUT, &wdd->status))
			return "cannot be stopped (nowayout)";
		if (!ksu_wd_is_open(wdd))
			return "has been closed without being stopped";
		if (!wdd->ops->stop || ksu_wd_stop(wdd))
			return "cannot be stopped by its driver";
		set_bit(_WDOG_KSU_STOPPED, &wdd->wd_data->status);
	}
	/* The core feeds such a watchdog, but only until the jump. */
	if (watchdog_hw_running(wdd) &&
	    !(wdd->ops->stop && test_bit(WDOG_STOP_ON_REBOOT, &wdd->status)))
		return "runs on through a kexec";
	return NULL;
}

struct ksu_wd_refusal {
	struct ksu_save *save;
	ksu_watchdog_refuse_t refuse;
};

static void ksu_wd_stop_one(struct watchdog_device *wdd, void *data)
{
	const struct ksu_wd_refusal *refusal = data;
	const char *why = ksu_wd_suspend(wdd);

	if (why)
		refusal->refuse(refusal->save, dev_name(&wdd->wd_data->dev), why);
}

static void ksu_wd_stop_all(struct ksu_save *s, ksu_watchdog_refuse_t refuse)
{
	ksu_wd_for_each(ksu_wd_stop_one, &(struct ksu_wd_refusal){ s, refuse });
}

static void ksu_wd_start_one(struct watchdog_device *wdd, void *data)
{
	int *err = data;

	if (test_and_clear_bit(_WDOG_KSU_STOPPED, &wdd->wd_data->status) && ksu_wd_is_open(wdd))
		*err = watchdog_start(wdd) ?: *err;
}

static int ksu_wd_start_all(void)
{
	int err = 0;

	ksu_wd_for_each(ksu_wd_start_one, &err);
	return err;
}

static void ksu_wd_read(struct watchdog_device *wdd, struct ksu_watchdog_state *state)
{
	const unsigned long *status = &wdd->wd_data->status;
	const struct watchdog_governor *governor;

	state->rec = (struct ksu_watchdog_file_rec){
		.index = wdd->id,
		.identity = state->identity,
		.address = state->address,
		.timeout = wdd->timeout,
		.pretimeout = wdd->pretimeout,
		.governor = state->governor,
		.boot_status = wdd->bootstatus,
		.may_close = test_bit(_WDOG_ALLOW_RELEASE, status),
		.active = watchdog_active(wdd) || test_bit(_WDOG_KSU_STOPPED, status),
	};
	snprintf(state->identity, sizeof(state->identity), "%.32s", wdd->info->identity);
	strscpy(state->address, wdd->parent ? dev_name(wdd->parent) : "", sizeof(state->address));

	/* The governor's module is freed only after a grace period. */
	guard(rcu)();
	governor = READ_ONCE(wdd->gov);
	strscpy(state->governor, governor ? governor->name : "", sizeof(state->governor));
}

static struct device *ksu_wd_get_node(struct watchdog_core_data *wd_data, bool misc_node)
{
	return get_device(misc_node && wd_data == old_wd_data ? watchdog_miscdev.this_device :
								&wd_data->dev);
}

static struct device *ksu_wd_describe(struct file *file, struct ksu_watchdog_state *state)
{
	struct watchdog_core_data *wd_data = file->private_data;

	guard(mutex)(&wd_data->lock);
	if (!wd_data->wdd)
		return NULL;
	ksu_wd_read(wd_data->wdd, state);
	state->rec.misc_node = imajor(file_inode(file)) == MISC_MAJOR;
	return ksu_wd_get_node(wd_data, state->rec.misc_node);
}

struct ksu_wd_search {
	const struct ksu_watchdog_file_rec *rec;
	bool by_address;
	unsigned int matches;
	struct device *node;
};

static void ksu_wd_match(struct watchdog_device *wdd, void *data)
{
	struct ksu_wd_search *search = data;
	struct ksu_watchdog_state state;

	ksu_wd_read(wdd, &state);
	if (strcmp(state.identity, search->rec->identity) ||
	    (search->by_address && strcmp(state.address, search->rec->address)) ||
	    search->matches++)
		return;
	if (wdd->ops->stop && !test_bit(WDOG_NO_WAY_OUT, &wdd->status))
		search->node = ksu_wd_get_node(wdd->wd_data, search->rec->misc_node);
}

static struct device *ksu_wd_search(const struct ksu_watchdog_file_rec *rec, bool by_address)
{
	struct ksu_wd_search search = { .rec = rec, .by_address = by_address };

	ksu_wd_for_each(ksu_wd_match, &search);
	if (search.matches == 1)
		return search.node ?: ERR_PTR(-EBUSY);
	put_device(search.node);
	return ERR_PTR(-ENODEV);
}

/* The name of a platform device can differ from boot to boot, so the identity alone may do. */
static struct device *ksu_wd_find(const struct ksu_watchdog_file_rec *rec)
{
	struct device *node = ksu_wd_search(rec, true);

	return node == ERR_PTR(-ENODEV) ? ksu_wd_search(rec, false) : node;
}

static int ksu_wd_configure(struct watchdog_device *wdd, const struct ksu_watchdog_file_rec *rec)
{
	int err = 0;

	if (wdd->timeout != rec->timeout)
		err = watchdog_set_timeout(wdd, rec->timeout);
	if (!err && wdd->pretimeout != rec->pretimeout)
		err = watchdog_set_pretimeout(wdd, rec->pretimeout);
	if (!err && *rec->governor)
		err = watchdog_pretimeout_governor_set(wdd, rec->governor);
	wdd->bootstatus = rec->boot_status;
	return err;
}

static int ksu_wd_restore(struct file *file, const struct ksu_watchdog_file_rec *rec)
{
	struct watchdog_core_data *wd_data = file->private_data;
	int err;

	guard(mutex)(&wd_data->lock);
	if (!wd_data->wdd)
		return -ENODEV;
	/* Setting a timeout may start the hardware, so the stop comes last, and in any case. */
	err = ksu_wd_configure(wd_data->wdd, rec);
	err = ksu_wd_stop(wd_data->wdd) ?: err;
	assign_bit(_WDOG_ALLOW_RELEASE, &wd_data->status, err || rec->may_close);
	assign_bit(_WDOG_KSU_STOPPED, &wd_data->status, !err && rec->active);
	return err;
}

const struct ksu_watchdog_core ksu_watchdog_core = {
	.fops		= &watchdog_fops,
	.stop_all	= ksu_wd_stop_all,
	.start_all	= ksu_wd_start_all,
	.describe	= ksu_wd_describe,
	.find		= ksu_wd_find,
	.restore	= ksu_wd_restore,
};
EXPORT_SYMBOL_GPL(ksu_watchdog_core);
