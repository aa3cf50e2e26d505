// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores open virtio serial ports, such as that of a guest agent. They are carried
 * only with the whole system, since a boot would start another program that takes the port.
 *
 * The host is told that the port is closed from the save until the commit. It holds its input
 * back for that long, so none is lost with the device's queues.
 */

#include <linux/delay.h>
#include <linux/device.h>
#include <linux/file.h>
#include <linux/kmod.h>
#include <linux/module.h>
#include <linux/sizes.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/device.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/virtio_port.h>

#define MAX_UNREAD	SZ_2M
#define POLL_MS		4
/* How long the host gets to take the output, to add a port, and to say that it is connected. */
#define OUTPUT_WAIT_MS	2000
#define PORT_WAIT_MS	5000
#define HOST_WAIT_MS	1000

/* Returns the driver if @file is a port, or NULL. It takes no reference, since @file has one. */
static const struct ksu_port_driver *driver_of(const struct file *file)
{
	const struct ksu_port_driver *driver = symbol_get(ksu_port_driver);
	bool found = driver && driver->fops == file->f_op;

	if (driver)
		module_put(driver->fops->owner);
	return found ? driver : NULL;
}

static bool port_owns_file(struct file *file)
{
	return driver_of(file);
}

static void await_output(struct ksu_save *s, struct file *file)
{
	for (unsigned int ms = 0; ms < OUTPUT_WAIT_MS; ms += POLL_MS) {
		if (!driver_of(file)->has_output(file))
			return;
		msleep(POLL_MS);
	}
	ksu_refuse_path(s, "port", &file->f_path, "has output that the host is not reading");
}

static void announce_open(struct ksu_save *s, void *file, ksu_id_t id)
{
	driver_of(file)->announce(file, true);
}

static void save_input(struct ksu_save *s, struct file *file, struct ksu_blob *blob)
{
	struct ksu_bytes input = {};

	if (s->dry_run || ksu_save_blocked(s) || ksu_save_on_undo(s, announce_open, file, 0))
		return;
	driver_of(file)->announce(file, false);
	ksu_refuse_error(s, driver_of(file)->peek_input(file, &input), "read a port's input");
	if (input.len > MAX_UNREAD)
		ksu_refuse_path(s, "port", &file->f_path, "has more than 2 MiB of unread input");
	else if (input.len)
		ksu_blob_append(s, blob, input.data, input.len);
}

static ksu_id_t port_save_file(struct ksu_save *s, struct file *file)
{
	struct ksu_virtio_port_rec rec = {};
	struct device *dev = driver_of(file)->describe(file, &rec);

	if (!s->whole_system || !dev) {
		ksu_refuse_file(s, file);
		return 0;
	}
	ksu_need(s, "virtio_ports");
	ksu_refuse_shared(s, file, "the open port");
	rec.directory = ksu_device_dir_save(s, file, dev);
	await_output(s, file);
	save_input(s, file, &rec.input);
	/* The port's name is freed if it has been unplugged in the meantime. */
	if (driver_of(file)->describe(file, &rec))
		return ksu_emit(s, virtio_port, 0, 0, &rec);
	ksu_refuse_file(s, file);
	return 0;
}

static const char *port_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	return ksu_rec(obj, virtio_port)->input.len > MAX_UNREAD ? "it has too much input" : NULL;
}

static struct file *await_and_open(struct ksu_restore *r, const struct ksu_port_driver *driver,
				   const struct ksu_virtio_port_rec *rec, unsigned int flags,
				   const struct cred *cred)
{
	for (unsigned int ms = 0; ms < PORT_WAIT_MS; ms += POLL_MS) {
		struct device *dev = driver->find(rec);

		if (dev) {
			struct file *file = ksu_device_open(r, rec->directory, dev, flags, cred);

			put_device(dev);
			return file;
		}
		msleep(POLL_MS);
	}
	return ERR_PTR(-ENODEV);
}

static bool host_has_changed(struct file *file, const struct ksu_virtio_port_rec *rec)
{
	struct ksu_virtio_port_rec now = {};

	driver_of(file)->describe(file, &now);
	return now.host_connected != rec->host_connected;
}

/* Until the host has said that it is connected, a read would return the end of the file. */
static void await_host(struct file *file, const struct ksu_virtio_port_rec *rec)
{
	for (unsigned int ms = 0; ms < HOST_WAIT_MS && host_has_changed(file, rec); ms += POLL_MS)
		msleep(POLL_MS);
}

static int restore_state(struct file *file, const struct ksu_virtio_port_rec *rec)
{
	if (!driver_of(file))
		return -ENXIO;
	if (rec->host_connected)
		await_host(file, rec);
	return driver_of(file)->restore_input(file, &rec->input);
}

static struct file *port_open_file(struct ksu_restore *r, struct ksu_object *obj,
				   unsigned int flags, const struct cred *cred)
{
	const struct ksu_virtio_port_rec *rec = ksu_rec(obj, virtio_port);
	const struct ksu_port_driver *driver;
	struct file *file;
	int err;

	if (obj->live)
		return ERR_PTR(-EINVAL);
	driver = try_then_request_module(symbol_get(ksu_port_driver), "virtio_console");
	if (!driver)
		return ERR_PTR(ksu_restore_fail(r, -ENODEV, "cannot load virtio_console"));

	file = await_and_open(r, driver, rec, flags, cred);
	module_put(driver->fops->owner);
	err = IS_ERR(file) ? PTR_ERR(file) : restore_state(file, rec);
	if (!IS_ERR(file))
		obj->live = file;
	if (err)
		return ERR_PTR(ksu_restore_fail(r, err, "cannot open the port %u \"%s\" of %s: %pe",
						rec->index, rec->name, rec->address, ERR_PTR(err)));
	return get_file(file);
}

/* The owners of the files are back by now, and get the signal that the driver would have sent. */
static void port_commit_all(struct ksu_restore *r)
{
	struct ksu_object *obj;

	ksu_for_each_object(obj, &r->image, virtio_port) {
		struct file *file = obj->live;

		if (!file)
			continue;
		driver_of(file)->announce(file, true);
		if (host_has_changed(file, obj->rec))
			driver_of(file)->signal(file);
	}
}

static void port_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		fput(obj->live);
}

static const struct ksu_kind port_kind = {
	.stage		= KSU_STAGE_DEVICES,
	.owns_file	= port_owns_file,
	.save_file	= port_save_file,
	.validate	= port_validate,
	.open_file	= port_open_file,
	.commit_all	= port_commit_all,
	.put		= port_put,
};

ksu_register_kind(virtio_port, port_kind);
