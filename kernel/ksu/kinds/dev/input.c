// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores the open files of /dev/input.
 *
 * The numbers of input devices depend on the order in which a kernel finds them. So a
 * device is identified by its name and ids, and by the port that it is plugged into.
 */

#define pr_fmt(fmt) "ksu: " fmt

#include <linux/delay.h>
#include <linux/file.h>
#include <linux/input.h>
#include <linux/kmod.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <ksu/engine/feature.h>
#include <ksu/engine/restore.h>
#include <ksu/engine/save.h>
#include <ksu/kinds/device.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/input.h>

/* The total time that a restore waits for drivers that are still loading or probing. */
#define DEVICE_WAIT_MS	5000
#define DEVICE_POLL_MS	20

/* How much of DEVICE_WAIT_MS has been used up. */
DEFINE_KSU_RESTORE_SLOT(waited_ms, unsigned int, NULL, NULL);

/*
 * One of the two input handlers, evdev and mousedev. @name is the name of its module
 * and of its feature. @node_prefix starts the names of its nodes. @type is its type of
 * record.
 */
struct handler {
	const struct ksu_input_driver *driver;
	const char *name;
	const char *node_prefix;
	unsigned int type;
};

static const unsigned int handler_types[] = { KSU_TYPE_evdev, KSU_TYPE_mousedev };

/* Takes a reference to the handler's module. If that is not loaded, @driver is NULL. */
static struct handler get_handler(unsigned int type)
{
	if (type == KSU_TYPE_evdev)
		return (struct handler){ symbol_get(ksu_evdev_driver), "evdev", "event", type };
	return (struct handler){ symbol_get(ksu_mousedev_driver), "mousedev", "mouse", type };
}

static void put_handler(const struct handler *handler)
{
	if (handler->driver)
		module_put(handler->driver->fops->owner);
}

/*
 * Returns the handler of @file, whose @driver is NULL if there is none. It takes no
 * reference, since @file pins the module.
 */
static struct handler handler_of(const struct file *file)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(handler_types); i++) {
		struct handler handler = get_handler(handler_types[i]);
		bool found = handler.driver && handler.driver->fops == file->f_op;

		put_handler(&handler);
		if (found)
			return handler;
	}
	return (struct handler){};
}

static bool input_owns_file(struct file *file)
{
	return handler_of(file).driver;
}

/* Returns whether @file has uploaded force feedback effects to @dev. */
static bool has_effects(struct input_dev *dev, const struct file *file)
{
	for (int i = 0; dev->ff && i < dev->ff->max_effects; i++)
		if (READ_ONCE(dev->ff->effect_owners[i]) == file)
			return true;
	return false;
}

static ksu_id_t save_device(struct ksu_save *s, struct file *file, struct device *node)
{
	struct input_dev *dev = to_input_dev(node->parent);
	struct ksu_input_file_rec rec = {
		.directory	= ksu_device_dir_save(s, file, node),
		.node_name	= dev_name(node),
		.name		= dev->name,
		.phys		= dev->phys,
		.uniq		= dev->uniq,
		.bus		= dev->id.bustype,
		.vendor		= dev->id.vendor,
		.product	= dev->id.product,
	};

	if (has_effects(dev, file))
		ksu_refuse_path(s, "force feedback on", &file->f_path, "cannot be carried");

	/* The strings belong to the device's driver, which frees them once it is unplugged. */
	guard(mutex)(&dev->mutex);
	if (dev->going_away)
		rec = (struct ksu_input_file_rec){};
	else if (!dev->dev.parent)
		ksu_refuse(s, "the input device \"%s\" is virtual, and the next boot will lack it",
			   dev->name ?: "");
	return ksu_emit(s, input_file, 0, 0, &rec);
}

/*
 * @node is NULL if the device has been unplugged. It has no parent if it is
 * /dev/input/mice, which belongs to no single device.
 */
static ksu_id_t save_node(struct ksu_save *s, struct file *file, struct device *node)
{
	struct ksu_input_file_rec rec = {};

	if (node && node->parent)
		return save_device(s, file, node);
	if (node)
		rec.node = ksu_path_save(s, &file->f_path);
	return ksu_emit(s, input_file, 0, 0, &rec);
}

static ksu_id_t input_save_file(struct ksu_save *s, struct file *file)
{
	struct handler handler = handler_of(file);
	ksu_id_t id = save_node(s, file, handler.driver->node_of(file));
	void *state = handler.driver->describe(file);

	ksu_need(s, handler.name);
	ksu_refuse_shared(s, file, "the open input device");
	if (!ksu_refuse_error(s, state ? 0 : -ENOMEM, "save the input device"))
		__ksu_emit(s, handler.type, 0, id, state);
	kvfree(state);
	return id;
}

/* Returns the child record that has the handler's state for the input_file @obj. */
static struct ksu_object *state_of(const struct ksu_object *obj)
{
	return ksu_first_child(obj, evdev) ?: ksu_first_child(obj, mousedev);
}

static const char *input_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	return state_of(obj) ? NULL : "an input device has no driver";
}

struct search {
	const struct ksu_input_file_rec *rec;
	const char *node_prefix;
};

static int is_wanted(struct device *node, const void *data)
{
	const struct search *search = data;
	const struct ksu_input_file_rec *rec = search->rec;
	struct input_dev *dev;

	if (!node->parent || node->parent->class != &input_class ||
	    !strstarts(dev_name(node), search->node_prefix))
		return false;
	dev = to_input_dev(node->parent);
	return dev->id.bustype == rec->bus && dev->id.vendor == rec->vendor &&
	       dev->id.product == rec->product && !strcmp(dev->name ?: "", rec->name) &&
	       !strcmp(dev->phys ?: "", rec->phys) && !strcmp(dev->uniq ?: "", rec->uniq);
}

static int is_wanted_by_name(struct device *node, const void *data)
{
	const struct search *search = data;

	return !strcmp(dev_name(node), search->rec->node_name) && is_wanted(node, data);
}

/*
 * Waits for the device, and returns its node with a reference, or NULL. A node with
 * the old name is preferred, since nothing else tells two identical devices on one
 * port apart.
 */
static struct device *await_node(struct ksu_restore *r, const struct search *search)
{
	for (;; *waited_ms(r) += DEVICE_POLL_MS) {
		struct device *node = class_find_device(&input_class, NULL, search,
							is_wanted_by_name) ?:
				      class_find_device(&input_class, NULL, search, is_wanted);

		if (node || *waited_ms(r) >= DEVICE_WAIT_MS)
			return node;
		msleep(DEVICE_POLL_MS);
	}
}

static struct file *open_fixed_node(struct ksu_restore *r, ksu_id_t id, unsigned int flags,
				    const struct cred *cred)
{
	const struct path *path = ksu_restore_get(r, id);

	if (IS_ERR(path))
		return ERR_CAST(path);
	if (!S_ISCHR(d_inode(path->dentry)->i_mode))
		return ERR_PTR(-ENXIO);
	return dentry_open(path, flags, cred);
}

/*
 * A device that is missing counts as unplugged, which programs know how to cope with.
 * Failing the restore instead would end every kept process.
 */
static struct file *open_device(struct ksu_restore *r, const struct ksu_input_file_rec *rec,
				const struct handler *handler, unsigned int flags,
				const struct cred *cred)
{
	struct device *node;
	struct file *file;

	if (rec->node)
		return open_fixed_node(r, rec->node, flags, cred);
	if (!rec->directory)
		return handler->driver->open_unplugged(flags);

	node = await_node(r, &(struct search){ rec, handler->node_prefix });
	if (!node) {
		pr_warn("the input device \"%*pE\" is missing, and counts as unplugged\n",
			(int)strlen(rec->name), rec->name);
		return handler->driver->open_unplugged(flags);
	}
	file = ksu_device_open(r, rec->directory, node, flags, cred);
	put_device(node);
	return file;
}

static int restore_state(const struct handler *handler, struct file *file, const void *state)
{
	if (file->f_op != handler->driver->fops)
		return -ENXIO;
	return handler->driver->node_of(file) ? handler->driver->restore(file, state) : 0;
}

static struct file *input_open_file(struct ksu_restore *r, struct ksu_object *obj,
				    unsigned int flags, const struct cred *cred)
{
	const struct ksu_input_file_rec *rec = ksu_rec(obj, input_file);
	struct ksu_object *state = state_of(obj);
	struct handler handler = get_handler(state->type);
	struct file *file;
	int err;

	if (obj->live)
		return ERR_PTR(-EINVAL);
	if (!handler.driver && !request_module("%s", handler.name))
		handler = get_handler(state->type);
	if (!handler.driver)
		return ERR_PTR(ksu_restore_fail(r, -ENODEV, "cannot load %s", handler.name));

	file = open_device(r, rec, &handler, flags, cred);
	err = IS_ERR(file) ? PTR_ERR(file) : restore_state(&handler, file, state->rec);
	put_handler(&handler);
	if (!IS_ERR(file))
		obj->live = file;
	if (err)
		return ERR_PTR(ksu_restore_fail(r, err, "cannot open the input device \"%s\": %pe",
						rec->name, ERR_PTR(err)));
	return get_file(file);
}

/* This runs after the consoles' commit, which also sets the LEDs of the keyboards. */
static void input_commit_all(struct ksu_restore *r)
{
	struct ksu_object *obj;

	ksu_for_each_object(obj, &r->image, input_file)
		if (obj->live)
			handler_of(obj->live).driver->commit(obj->live, state_of(obj)->rec);
}

static void input_put(struct ksu_restore *r, struct ksu_object *obj)
{
	if (obj->live)
		fput(obj->live);
}

static const struct ksu_kind input_kind = {
	.stage		= KSU_STAGE_DEVICES,
	.owns_file	= input_owns_file,
	.save_file	= input_save_file,
	.validate	= input_validate,
	.open_file	= input_open_file,
	.commit_all	= input_commit_all,
	.put		= input_put,
};

ksu_register_kind(input_file, input_kind);

static const char *evdev_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_evdev_rec *rec = ksu_rec(obj, evdev);

	if (rec->events.len % sizeof(struct input_event) ||
	    rec->masks.len % sizeof(struct ksu_evdev_mask))
		return "an input event or mask is cut short";
	return NULL;
}

static const struct ksu_kind evdev_kind = {
	.validate = evdev_validate,
};

ksu_register_kind(evdev, evdev_kind);

static const char *mousedev_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	size_t len = ksu_rec(obj, mousedev)->motions.len;

	if (!len || len % sizeof(struct ksu_mouse_motion))
		return "a mouse's queue is cut short";
	return NULL;
}

static const struct ksu_kind mousedev_kind = {
	.validate = mousedev_validate,
};

ksu_register_kind(mousedev, mousedev_kind);
