// SPDX-License-Identifier: GPL-2.0
/*
 * Gives KSU access to open virtio serial ports. It works on the private struct port of
 * virtio_console.c throughout, and calls that file's static functions. virtio_console.c may be
 * a module, so this file must call nothing of KSU's.
 */

#include <ksu/kinds/virtio_port.h>

static const char *ksu_port_address(const struct port *port)
{
	return dev_name(port->portdev->vdev->dev.parent);
}

static struct device *ksu_port_describe(struct file *file, struct ksu_virtio_port_rec *rec)
{
	struct port *port = file->private_data;

	if (!port->guest_connected || is_rproc_serial(port->portdev->vdev))
		return NULL;
	rec->name = port->name;
	rec->address = ksu_port_address(port);
	rec->index = port->id;
	rec->host_connected = port->host_connected;
	return port->dev;
}

static bool ksu_port_has_output(struct file *file)
{
	struct port *port = file->private_data;
	bool has;

	spin_lock_irq(&port->outvq_lock);
	reclaim_consumed_buffers(port);
	has = port->portdev && port->out_vq->num_free < virtqueue_get_vring_size(port->out_vq);
	spin_unlock_irq(&port->outvq_lock);
	return has;
}

static void ksu_port_announce(struct file *file, bool is_open)
{
	send_control_msg(file->private_data, VIRTIO_CONSOLE_PORT_OPEN, is_open);
}

/* The size of 0 makes add_inbuf() free the buffer, for which the device's queue has no room. */
static struct port_buffer *ksu_port_alloc_input(struct port *port, size_t room)
{
	struct port_buffer *buf = alloc_buf(port->in_vq->vdev, room, 0);

	if (buf)
		buf->size = 0;
	return buf;
}

/* The queue cannot be looked into, so this moves all that it holds into the current buffer. */
static int ksu_port_peek_input(struct file *file, struct ksu_bytes *input)
{
	struct port *port = file->private_data;
	struct port_buffer *all, *buf;
	unsigned int nr_queued;

	if (!port->portdev || !port_has_data(port))
		return 0;
	nr_queued = virtqueue_get_vring_size(port->in_vq);
	all = ksu_port_alloc_input(port, port->inbuf->len + nr_queued * PAGE_SIZE);
	if (!all)
		return -ENOMEM;

	spin_lock_irq(&port->inbuf_lock);
	for (unsigned int i = 0; i <= nr_queued && (buf = get_inbuf(port)); i++) {
		memcpy(all->buf + all->len, buf->buf + buf->offset, buf->len - buf->offset);
		all->len += buf->len - buf->offset;
		port->inbuf = NULL;
		add_inbuf(port->in_vq, buf);
	}
	port->inbuf = all;
	*input = (struct ksu_bytes){ all->buf, all->len };
	spin_unlock_irq(&port->inbuf_lock);
	return 0;
}

static bool ksu_port_is_wanted(const struct port *port, const struct ksu_virtio_port_rec *rec)
{
	if (*rec->name)
		return port->name && !strcmp(port->name, rec->name);
	return port->id == rec->index && !strcmp(ksu_port_address(port), rec->address);
}

static struct device *ksu_port_find(const struct ksu_virtio_port_rec *rec)
{
	struct ports_device *portdev;
	struct device *found = NULL;
	struct port *port;

	spin_lock_irq(&pdrvdata_lock);
	list_for_each_entry(portdev, &pdrvdata.portdevs, list) {
		if (is_rproc_serial(portdev->vdev))
			continue;
		spin_lock(&portdev->ports_lock);
		list_for_each_entry(port, &portdev->ports, list)
			if (!found && ksu_port_is_wanted(port, rec))
				found = get_device(port->dev);
		spin_unlock(&portdev->ports_lock);
	}
	spin_unlock_irq(&pdrvdata_lock);
	return found;
}

static int ksu_port_restore_input(struct file *file, const struct ksu_blob *input)
{
	struct port *port = file->private_data;
	struct port_buffer *buf;

	if (!input->len)
		return 0;
	buf = ksu_port_alloc_input(port, input->len);
	if (!buf)
		return -ENOMEM;
	memcpy(buf->buf, input->data, input->len);
	buf->len = input->len;

	spin_lock_irq(&port->inbuf_lock);
	if (!port->inbuf)
		swap(port->inbuf, buf);
	spin_unlock_irq(&port->inbuf_lock);
	if (!buf)
		return 0;
	free_buf(buf, false);
	return -EBUSY;
}

static void ksu_port_signal(struct file *file)
{
	struct port *port = file->private_data;

	spin_lock_irq(&port->inbuf_lock);
	send_sigio_to_port(port);
	spin_unlock_irq(&port->inbuf_lock);
}

const struct ksu_port_driver ksu_port_driver = {
	.fops		= &port_fops,
	.describe	= ksu_port_describe,
	.has_output	= ksu_port_has_output,
	.announce	= ksu_port_announce,
	.peek_input	= ksu_port_peek_input,
	.find		= ksu_port_find,
	.restore_input	= ksu_port_restore_input,
	.signal		= ksu_port_signal,
};
EXPORT_SYMBOL_GPL(ksu_port_driver);
