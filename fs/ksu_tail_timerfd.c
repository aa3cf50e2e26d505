// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores timerfds. This tail works on its host's struct timerfd_ctx
 * throughout, and needs timerfd_fops and the static functions that set up a timer.
 */

#include <ksu/compat/time.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/schema/time.h>

static bool ksu_timerfd_owns(struct file *file)
{
	return file->f_op == &timerfd_fops;
}

static struct hrtimer *ksu_timerfd_hrtimer(struct timerfd_ctx *ctx)
{
	return isalarm(ctx) ? &ctx->t.alarm.timer : &ctx->t.tmr;
}

static void ksu_timerfd_seal(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct timerfd_ctx *ctx = live;
	struct hrtimer *timer = ksu_timerfd_hrtimer(ctx);
	struct ksu_timerfd_rec rec;

	lockdep_assert_irqs_disabled();

	spin_lock(&ctx->wqh.lock);
	rec = (struct ksu_timerfd_rec) {
		.clock = ctx->clockid,
		.flags = ctx->settime_flags,
		.armed = hrtimer_is_queued(timer),
		.expired = ctx->expired,
		.relative = ctx->clockid == CLOCK_REALTIME &&
			    READ_ONCE(timer->base)->clockid == CLOCK_MONOTONIC,
		.deadline = isalarm(ctx) ? ctx->t.alarm.node.expires : hrtimer_get_expires(timer),
		.interval = ctx->tintv,
		.ticks = ctx->ticks,
		.cancel_on_set = ctx->might_cancel,
		.cancelled = ctx->moffs == KTIME_MAX,
		.real_offset = ktime_mono_to_real(0),
	};
	spin_unlock(&ctx->wqh.lock);
	ksu_emit(s, timerfd, id, 0, &rec);
}

static ksu_id_t ksu_timerfd_save(struct ksu_save *s, struct file *file)
{
	ksu_id_t id = ksu_save_new_id(s);

	ksu_save_on_seal(s, ksu_timerfd_seal, file->private_data, id);
	return id;
}

static const char *ksu_timerfd_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_timerfd_rec *rec = ksu_rec(obj, timerfd);

	switch (rec->clock) {
	case CLOCK_REALTIME:
	case CLOCK_MONOTONIC:
	case CLOCK_BOOTTIME:
	case CLOCK_REALTIME_ALARM:
	case CLOCK_BOOTTIME_ALARM:
		break;
	default:
		return "bad clock";
	}
	if (rec->flags & ~TFD_SETTIME_FLAGS)
		return "bad flags";
	if (rec->deadline < 0 || rec->interval < 0)
		return "negative time";
	if (rec->armed && rec->expired)
		return "both armed and expired";
	return NULL;
}

/*
 * Sets up all of @ctx, so that a poll before the commit gets the right answer. The
 * timer starts only at the commit.
 */
static void ksu_timerfd_init(struct timerfd_ctx *ctx, const struct ksu_timerfd_rec *rec)
{
	struct itimerspec64 setting = { .it_interval = ktime_to_timespec64(rec->interval) };

	init_waitqueue_head(&ctx->wqh);
	spin_lock_init(&ctx->cancel_lock);
	ctx->clockid = rec->clock;
	timerfd_setup(ctx, rec->relative ? 0 : TFD_TIMER_ABSTIME, &setting);

	hrtimer_set_expires(ksu_timerfd_hrtimer(ctx), rec->deadline);
	if (isalarm(ctx))
		ctx->t.alarm.node.expires = rec->deadline;
	ctx->settime_flags = rec->flags;
	ctx->expired = rec->expired;
	ctx->ticks = rec->ticks;
	ctx->moffs = rec->cancelled ? KTIME_MAX : rec->real_offset;
}

static struct file *ksu_timerfd_open(struct ksu_restore *r, struct ksu_object *obj,
				     unsigned int flags, const struct cred *cred)
{
	struct timerfd_ctx *ctx;
	struct file *file;

	if (obj->live)
		return ERR_PTR(ksu_restore_fail(r, -EINVAL, "two open files share a timerfd"));
	ctx = kzalloc(sizeof(*ctx), GFP_KERNEL);
	if (!ctx)
		return ERR_PTR(-ENOMEM);
	ksu_timerfd_init(ctx, ksu_rec(obj, timerfd));

	file = anon_inode_getfile("[timerfd]", &timerfd_fops, ctx, O_RDWR | (flags & O_NONBLOCK));
	if (IS_ERR(file)) {
		kfree(ctx);
		return file;
	}
	file->f_mode |= KSU_TIMERFD_FMODE;
	obj->live = get_file(file);
	return file;
}

static void ksu_timerfd_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_timerfd_rec *rec = ksu_rec(obj, timerfd);
	struct file *file = obj->live;
	struct timerfd_ctx *ctx;

	if (!file)
		return;
	ctx = file->private_data;
	if (rec->cancel_on_set)
		timerfd_setup_cancel(ctx, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET);
	if (!rec->armed)
		return;
	if (isalarm(ctx))
		alarm_restart(&ctx->t.alarm);
	else
		hrtimer_restart(&ctx->t.tmr);
}

/* Cancels the TFD_TIMER_CANCEL_ON_SET timers if the clock has been set since the save. */
static void ksu_timerfd_commit_all(struct ksu_restore *r)
{
	timerfd_clock_was_set();
}

static void ksu_timerfd_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		fput(obj->live);
}

static const struct ksu_kind ksu_timerfd_kind = {
	.stage		= KSU_STAGE_TIMERS,
	.owns_file	= ksu_timerfd_owns,
	.save_file	= ksu_timerfd_save,
	.validate	= ksu_timerfd_validate,
	.open_file	= ksu_timerfd_open,
	.commit		= ksu_timerfd_commit,
	.commit_all	= ksu_timerfd_commit_all,
	.put		= ksu_timerfd_put,
};
ksu_register_kind(timerfd, ksu_timerfd_kind);
