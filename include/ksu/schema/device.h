/* SPDX-License-Identifier: GPL-2.0 */
/* Open devices, and the numbers of devices. */
#if !defined(_KSU_SCHEMA_DEVICE_H) || defined(KSU_SCHEMA_TABLES)
#define _KSU_SCHEMA_DEVICE_H

#include <ksu/image/schema.h>

/*
 * An open virtio serial port, whose node is in @directory. If it has no @name, it is the
 * port @index of the device at the bus @address. @input has not been read yet.
 */
KSU_RECORD(virtio_port, 570, none)
	KSU_REF(1, directory, path)
	KSU_STRING(2, name, 4095)
	KSU_STRING(3, address, 255)
	KSU_U32(4, index)
	KSU_BOOL(5, host_connected)
	KSU_BLOB(6, input)
KSU_END

/*
 * A number that the kernel has given out. For the first two classes, @name is what
 * /proc/devices or /proc/misc shows. For a virtio device, it is the bus address. For an
 * extended minor, it is the name of the disk or the partition. For /dev/sgN, it is
 * what ksu_sg_name() makes.
 */
#define KSU_CHAR_MAJOR		0
#define KSU_MISC_MINOR		1
#define KSU_VIRTIO_INDEX	2
#define KSU_EXTENDED_MINOR	3
#define KSU_SG_INDEX		4

KSU_RECORD(device_number, 573, none)
	KSU_ENUM(1, class, KSU_SG_INDEX)
	KSU_ENUM(2, number, 0xfffff)
	KSU_STRING(3, name, 255)
KSU_END

/* An open /dev/hwrng or /dev/mapper/control. */
KSU_RECORD(misc_file, 579, none)
	KSU_REF(1, path, path)
KSU_END

/*
 * The open real-time clock @name, whose node is in @directory. @frequency is what
 * RTC_IRQP_READ yields, and @unread is what read() would return, if anything.
 */
KSU_RECORD(rtc_file, 580, none)
	KSU_REF(1, directory, path)
	KSU_STRING(2, name, 31)
	KSU_ENUM(3, frequency, 0x7fffffff)
	KSU_BOOL(4, update_irq)
	KSU_U64(5, unread)
KSU_END

#endif /* _KSU_SCHEMA_DEVICE_H */
