// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores an open real-time clock, with the whole system. chrony holds one, and
 * measures its drift by the update interrupts.
 */

#include <linux/cdev.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/rtc.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/device.h>
#include <ksu/kinds/file.h>
#include <ksu/schema/device.h>

/* The parent of a cdev need not be a device, so this looks its name up among the clocks. */
static bool rtc_owns_file(struct file *file)
{
	const struct inode *inode = file_inode(file);
	struct rtc_device *rtc;
	bool is_rtc;

	if (!S_ISCHR(inode->i_mode) || !inode->i_cdev || !inode->i_cdev->kobj.parent)
		return false;
	rtc = rtc_class_open(kobject_name(inode->i_cdev->kobj.parent));
	if (!rtc)
		return false;
	is_rtc = inode->i_cdev == &rtc->char_dev;
	rtc_class_close(rtc);
	return is_rtc;
}

static bool may_emulate_update_irq(const struct rtc_device *rtc)
{
	return IS_ENABLED(CONFIG_RTC_INTF_DEV_UIE_EMUL) &&
	       !(test_bit(RTC_FEATURE_UPDATE_INTERRUPT, rtc->features) &&
		 test_bit(RTC_FEATURE_ALARM, rtc->features));
}

static ksu_id_t rtc_save_file(struct ksu_save *s, struct file *file)
{
	struct rtc_device *rtc = file->private_data;
	struct ksu_rtc_file_rec rec = {
		.name = dev_name(&rtc->dev),
		.frequency = rtc->irq_freq,
		.update_irq = rtc->uie_rtctimer.enabled,
		.unread = READ_ONCE(rtc->irq_data),
	};

	if (!s->whole_system || may_emulate_update_irq(rtc)) {
		ksu_refuse_file(s, file);
		return 0;
	}
	if (rtc->aie_timer.enabled || rtc->pie_enabled)
		ksu_refuse_path(s, "device", &file->f_path, "has an alarm or periodic interrupts");
	ksu_need(s, "rtc_device");
	rec.directory = ksu_device_dir_save(s, file, &rtc->dev);
	return ksu_emit(s, rtc_file, 0, 0, &rec);
}

static int restore_interrupts(struct rtc_device *rtc, const struct ksu_rtc_file_rec *rec)
{
	int err = rec->frequency == rtc->irq_freq ? 0 : rtc_irq_set_freq(rtc, rec->frequency);

	spin_lock_irq(&rtc->irq_lock);
	rtc->irq_data = rec->unread;
	spin_unlock_irq(&rtc->irq_lock);
	return err ?: rtc_update_irq_enable(rtc, rec->update_irq);
}

static struct file *rtc_open_file(struct ksu_restore *r, struct ksu_object *obj,
				  unsigned int flags, const struct cred *cred)
{
	const struct ksu_rtc_file_rec *rec = ksu_rec(obj, rtc_file);
	struct rtc_device *rtc = rtc_class_open(rec->name);
	struct file *file;
	int err;

	if (!rtc)
		return ERR_PTR(ksu_restore_fail(r, -ENODEV, "this kernel has no %s", rec->name));
	file = ksu_device_open(r, rec->directory, &rtc->dev, flags, cred);
	err = PTR_ERR_OR_ZERO(file) ?: restore_interrupts(rtc, rec);
	rtc_class_close(rtc);
	if (!err)
		return file;
	if (!IS_ERR(file))
		fput(file);
	return ERR_PTR(ksu_restore_fail(r, err, "cannot open %s: %pe", rec->name, ERR_PTR(err)));
}

static const struct ksu_kind rtc_kind = {
	.owns_file	= rtc_owns_file,
	.save_file	= rtc_save_file,
	.open_file	= rtc_open_file,
};

ksu_register_kind(rtc_file, rtc_kind);
