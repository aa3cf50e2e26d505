/* SPDX-License-Identifier: GPL-2.0 */
/* Character devices other than terminals, screens and input devices. */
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

#endif /* _KSU_SCHEMA_DEVICE_H */
