/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Kernel Seamless Update: the hooks that give each SCSI device the /dev/sgN that it had before
 * the update. Otherwise that name, and udev's links to it, could lead to another device.
 * They are inline because the SCSI core may be a module.
 */
#ifndef _LINUX_KSU_SG_H
#define _LINUX_KSU_SG_H

#include <linux/ksu_device.h>
#include <scsi/scsi_device.h>
#include <scsi/scsi_host.h>

#define KSU_SG_NAME_LEN	128

/* The host's number is left out, since it may differ in the next kernel. */
static inline const char *ksu_sg_name(struct scsi_device *sdev, char name[KSU_SG_NAME_LEN])
{
	int len = scnprintf(name, KSU_SG_NAME_LEN / 2, "%s ", dev_name(sdev->host->dma_dev));

	if (scsi_vpd_lun_id(sdev, name + len, KSU_SG_NAME_LEN - len) <= 0)
		scnprintf(name + len, KSU_SG_NAME_LEN - len, "%u:%u:%llu %.16s", sdev->channel,
			  sdev->id, sdev->lun, sdev->model);
	return name;
}

static inline unsigned int ksu_sg_first_index(struct scsi_device *sdev)
{
	char name[KSU_SG_NAME_LEN];

	return ksu_sg_index(ksu_sg_name(sdev, name));
}

static inline void ksu_sg_added(struct scsi_device *sdev, unsigned int index)
{
	char name[KSU_SG_NAME_LEN];

	ksu_sg_set_owner(index, ksu_sg_name(sdev, name));
}

#endif /* _LINUX_KSU_SG_H */
