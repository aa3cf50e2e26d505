// SPDX-License-Identifier: GPL-2.0
/* Saves and restores user namespaces, with their id maps and limits. */

#include <linux/cred.h>
#include <linux/init_task.h>
#include <linux/sysctl.h>
#include <linux/user_namespace.h>
#include <ksu/compat/sandbox.h>
#include <ksu/kinds/number.h>
#include <ksu/kinds/sandbox.h>
#include <ksu/kinds/task_parts.h>
#include <ksu/kinds/task_tails.h>
#include <ksu/kinds/without_limit.h>
#include <ksu/schema/sandbox.h>

/* The deepest nesting that create_user_ns() allows. */
#define MAX_LEVEL	33

struct id_range {
	__le32 first, lower_first, count;
};

static void save_id_map(struct ksu_save *s, const struct uid_gid_map *map, struct ksu_blob *blob)
{
	const struct uid_gid_extent *extents =
		map->nr_extents > UID_GID_MAP_MAX_BASE_EXTENTS ? map->forward : map->extent;

	lockdep_assert_held(ksu_userns_state_mutex());

	for (u32 i = 0; i < map->nr_extents; i++) {
		struct id_range range = {
			cpu_to_le32(extents[i].first),
			cpu_to_le32(extents[i].lower_first),
			cpu_to_le32(extents[i].count),
		};

		ksu_blob_append(s, blob, &range, sizeof(range));
	}
}

/* Limits are saved by name, because their numbers depend on the kernel's configuration. */
static const char *limit_name(const struct user_namespace *ns, enum ucount_type type)
{
	return ns->sysctls->ctl_table_arg[type].procname;
}

static void save_limits(struct ksu_save *s, struct user_namespace *ns, ksu_id_t id)
{
	for (int type = 0; type < UCOUNT_COUNTS; type++) {
		struct ksu_user_ns_limit_rec rec = {
			.name = limit_name(ns, type),
			.value = READ_ONCE(ns->ucount_max[type]),
		};

		if (rec.value != INT_MAX)
			ksu_emit(s, user_ns_limit, 0, id, &rec);
	}
}

static void emit_user_ns(struct ksu_save *s, struct user_namespace *ns, ksu_id_t id)
{
	struct ksu_user_ns_rec rec = {
		.parent = ksu_save_find(s, user_ns, ns->parent),
		.owner = from_kuid(&init_user_ns, ns->owner),
		.group = from_kgid(&init_user_ns, ns->group),
		.parent_could_setfcap = ns->parent_could_setfcap,
		.max_processes = get_userns_rlimit_max(ns, UCOUNT_RLIMIT_NPROC),
		.max_mqueue_bytes = get_userns_rlimit_max(ns, UCOUNT_RLIMIT_MSGQUEUE),
		.max_signals = get_userns_rlimit_max(ns, UCOUNT_RLIMIT_SIGPENDING),
		.max_locked = get_userns_rlimit_max(ns, UCOUNT_RLIMIT_MEMLOCK),
	};

	guard(mutex)(ksu_userns_state_mutex());
	rec.setgroups_allowed = ns->flags & USERNS_SETGROUPS_ALLOWED;
	save_id_map(s, &ns->uid_map, &rec.uid_map);
	save_id_map(s, &ns->gid_map, &rec.gid_map);
	save_id_map(s, &ns->projid_map, &rec.projid_map);
	ksu_emit(s, user_ns, id, 0, &rec);
}

static void save_one_user_ns(struct ksu_save *s, struct user_namespace *ns)
{
	const char *feature = ksu_user_ns_optional_feature(ns);
	ksu_id_t id;

	if (!ksu_save_once(s, user_ns, ns, &id))
		return;
	if (feature)
		ksu_refuse(s, "%s of a user namespace cannot be carried", feature);
	emit_user_ns(s, ns, id);
	ksu_ns_number_save(s, &ns->ns, id);
	save_limits(s, ns, id);
	if (IS_ENABLED(CONFIG_KEYS))
		ksu_user_keyrings_save(s, ns);
}

static struct user_namespace *user_ns_ancestor(struct user_namespace *ns, int level)
{
	while (ns->level > level)
		ns = ns->parent;
	return ns;
}

/* Saves the ancestors of @ns first, so that a parent always has a lower id than its children. */
ksu_id_t __ksu_user_ns_save(struct ksu_save *s, struct user_namespace *ns)
{
	for (int level = 1; level <= ns->level; level++)
		save_one_user_ns(s, user_ns_ancestor(ns, level));
	return ksu_save_find(s, user_ns, ns);
}

/* @uids may lie at the address of a real namespace, so @gids is the key. */
ksu_id_t ksu_id_maps_save(struct ksu_save *s, const struct uid_gid_map *uids,
			  const struct uid_gid_map *gids)
{
	struct ksu_user_ns_rec rec = {};
	ksu_id_t id;

	if (!ksu_save_once(s, user_ns, gids, &id))
		return id;
	guard(mutex)(ksu_userns_state_mutex());
	save_id_map(s, uids, &rec.uid_map);
	save_id_map(s, gids, &rec.gid_map);
	return ksu_emit(s, user_ns, id, 0, &rec);
}

static bool is_id_map(const struct ksu_blob *blob)
{
	return !(blob->len % sizeof(struct id_range)) &&
	       blob->len / sizeof(struct id_range) <= UID_GID_MAP_MAX_EXTENTS;
}

static const char *user_ns_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_user_ns_rec *rec = ksu_rec(obj, user_ns);

	if (!is_id_map(&rec->uid_map) || !is_id_map(&rec->gid_map) ||
	    !is_id_map(&rec->projid_map))
		return "a map of ids has an impossible size";
	for (int level = 1; obj; level++) {
		if (level > MAX_LEVEL || ksu_rec(obj, user_ns)->parent >= obj->id)
			return "its ancestors are too many or out of order";
		obj = ksu_image_object(image, ksu_rec(obj, user_ns)->parent);
	}
	return NULL;
}

static int add_id_range(struct uid_gid_map *map, struct uid_gid_map *parent,
			const struct id_range *range)
{
	struct uid_gid_extent extent = {
		.first = le32_to_cpu(range->first),
		.lower_first = le32_to_cpu(range->lower_first),
		.count = le32_to_cpu(range->count),
	};

	return ksu_id_map_add(map, parent, &extent);
}

static int restore_id_map(struct uid_gid_map *map, struct uid_gid_map *parent,
			  const struct ksu_blob *blob)
{
	const struct id_range *ranges = blob->data;
	int err = 0;

	for (size_t i = 0; i < blob->len / sizeof(*ranges) && !err; i++)
		err = add_id_range(map, parent, &ranges[i]);
	return err ?: ksu_id_map_sort(map);
}

static struct user_namespace *new_user_ns(struct user_namespace *parent,
					  const struct ksu_user_ns_rec *rec)
{
	struct cred *creator = prepare_kernel_cred(&init_task);
	struct user_namespace *ns;
	int err;

	if (!creator)
		return ERR_PTR(-ENOMEM);
	put_user_ns(creator->user_ns);
	creator->user_ns = get_user_ns(parent);
	creator->euid = make_kuid(&init_user_ns, rec->owner);
	creator->egid = make_kgid(&init_user_ns, rec->group);

	err = ksu_without_ucount_limit(UCOUNT_USER_NAMESPACES, create_user_ns(creator));
	ns = err ? ERR_PTR(err) : get_user_ns(creator->user_ns);
	put_cred(creator);
	return ns;
}

static void *user_ns_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_user_ns_rec *rec = ksu_rec(obj, user_ns);
	struct user_namespace *parent = ksu_user_ns_get(r, rec->parent);
	struct user_namespace *ns = IS_ERR(parent) ? parent : new_user_ns(parent, rec);
	int err;

	if (IS_ERR(ns))
		return ns;

	ksu_ns_number_restore(obj, &ns->ns);
	ns->parent_could_setfcap = rec->parent_could_setfcap;
	ns->flags = rec->setgroups_allowed ? USERNS_SETGROUPS_ALLOWED : 0;
	err = restore_id_map(&ns->uid_map, &parent->uid_map, &rec->uid_map) ?:
	      restore_id_map(&ns->gid_map, &parent->gid_map, &rec->gid_map) ?:
	      restore_id_map(&ns->projid_map, &parent->projid_map, &rec->projid_map);
	if (err) {
		put_user_ns(ns);
		return ERR_PTR(err);
	}
	return ns;
}

/* Limits are set at the commit, because a namespace may already have more than they allow. */
static void user_ns_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_user_ns_rec *rec = ksu_rec(obj, user_ns);
	struct user_namespace *ns = obj->live;
	struct ksu_object *limit;

	set_userns_rlimit_max(ns, UCOUNT_RLIMIT_NPROC, rec->max_processes);
	set_userns_rlimit_max(ns, UCOUNT_RLIMIT_MSGQUEUE, rec->max_mqueue_bytes);
	set_userns_rlimit_max(ns, UCOUNT_RLIMIT_SIGPENDING, rec->max_signals);
	set_userns_rlimit_max(ns, UCOUNT_RLIMIT_MEMLOCK, rec->max_locked);

	/* Ignore unknown limits: this kernel does not have the objects that they limit. */
	ksu_for_each_child(limit, obj, user_ns_limit)
		for (int type = 0; type < UCOUNT_COUNTS; type++)
			if (!strcmp(limit_name(ns, type), ksu_rec(limit, user_ns_limit)->name))
				ns->ucount_max[type] = ksu_rec(limit, user_ns_limit)->value;
}

static void user_ns_put(struct ksu_restore *r, struct ksu_object *obj)
{
	put_user_ns(obj->live);
}

static const struct ksu_kind user_ns_kind = {
	.validate	= user_ns_validate,
	.create		= user_ns_create,
	.commit		= user_ns_commit,
	.put		= user_ns_put,
	.outlives_users	= true,
};

ksu_register_kind(user_ns, user_ns_kind);
