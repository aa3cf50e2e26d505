// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores cgroups. If the new boot's user space has not created a cgroup,
 * the restore creates it with its old limits. This works through the cgroup's files,
 * because their text is the same in every kernel.
 *
 * With the whole system, all cgroups are saved, and not only those of the kept processes.
 * cgroup_system.c has what else they then keep.
 */

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <linux/namei.h>
#include <linux/slab.h>
#include <ksu/compat/fs.h>
#include <ksu/compat/task.h>
#include <ksu/engine/feature.h>
#include <ksu/kinds/mm.h>
#include <ksu/kinds/path.h>

#include "cgroup.h"

#define CGROUP_MOUNT	"/sys/fs/cgroup"
#define MAX_DEPTH	32

/*
 * The files that are carried. A file is saved only if its text differs from @initial,
 * and the image then needs @feature in the next kernel.
 */
static const struct setting {
	const char *file, *initial, *feature;
} settings[] = {
	{ "cgroup.max.depth", "max" },
	{ "cgroup.max.descendants", "max" },
	{ "cpu.idle", "0", "cgroup:cpu_weight" },
	{ "cpu.max", "max 100000", "cgroup:cpu_max" },
	{ "cpu.max.burst", "0", "cgroup:cpu_max" },
	{ "cpu.uclamp.max", "max", "cgroup:cpu_uclamp" },
	{ "cpu.uclamp.min", "0.00", "cgroup:cpu_uclamp" },
	{ "cpu.weight", "100", "cgroup:cpu_weight" },
	{ "cpuset.cpus", "", "cgroup:cpuset" },
	{ "cpuset.cpus.exclusive", "", "cgroup:cpuset_exclusive" },
	{ "cpuset.cpus.partition", "member", "cgroup:cpuset" },
	{ "cpuset.mems", "", "cgroup:cpuset" },
	{ "hugetlb.1GB.max", "max", "cgroup:hugetlb" },
	{ "hugetlb.1GB.rsvd.max", "max", "cgroup:hugetlb" },
	{ "hugetlb.2MB.max", "max", "cgroup:hugetlb" },
	{ "hugetlb.2MB.rsvd.max", "max", "cgroup:hugetlb" },
	{ "io.bfq.weight", "default 100", "cgroup:io_bfq" },
	{ "io.prio.class", "no-change", "cgroup:io_prio" },
	{ "io.weight", "default 100", "cgroup:io_weight" },
	{ "memory.high", "max", "cgroup:memory" },
	{ "memory.low", "0", "cgroup:memory" },
	{ "memory.max", "max", "cgroup:memory" },
	{ "memory.min", "0", "cgroup:memory" },
	{ "memory.oom.group", "0", "cgroup:memory" },
	{ "memory.swap.high", "max", "cgroup:swap" },
	{ "memory.swap.max", "max", "cgroup:swap" },
	{ "memory.zswap.max", "max", "cgroup:zswap" },
	{ "memory.zswap.writeback", "1", "cgroup:zswap_writeback" },
	{ "misc.max", "", "cgroup:misc" },
	{ "pids.max", "max", "cgroup:pids" },
	{ "rdma.max", "", "cgroup:rdma" },
};

/* These are carried too with the whole system. They name disks by their old numbers. */
static const struct setting system_settings[] = {
	{ "cgroup.pressure", "1", "cgroup:pressure" },
	{ "io.cost.model", "", "cgroup:io_weight" },
	{ "io.cost.qos", "", "cgroup:io_weight" },
	{ "io.latency", "", "cgroup:io_latency" },
	{ "io.max", "", "cgroup:io_max" },
};

/* Otherwise these block an update if set: the new boot may reassign their device numbers. */
static const char *const device_settings[] = { "io.latency", "io.max" };

/* What changes owner when a cgroup is delegated. "" is the directory itself. */
static const char *const delegated[] = {
	"", "cgroup.procs", "cgroup.subtree_control", "cgroup.threads",
};

/*
 * @is_new is true if the restore has created the cgroup, or if this is the root of a whole
 * system. Otherwise the settings that its manager has made in the new boot apply.
 */
struct cgroup_dir {
	struct path path;
	bool is_new;
};

bool ksu_cgroup_is_setting(const char *file)
{
	for (int i = 0; i < ARRAY_SIZE(settings); i++)
		if (!strcmp(settings[i].file, file))
			return true;
	for (int i = 0; i < ARRAY_SIZE(system_settings); i++)
		if (!strcmp(system_settings[i].file, file))
			return true;
	return false;
}

static int find_root(struct path *path)
{
	int err = kern_path(CGROUP_MOUNT, LOOKUP_DIRECTORY, path);

	if (!err &&
	    (path->dentry->d_sb->s_magic != CGROUP2_SUPER_MAGIC || !IS_ROOT(path->dentry))) {
		path_put(path);
		*path = (struct path){};
		err = -ENODEV;
	}
	return err;
}

/* Finds @name in @dir, whatever is mounted on it. */
static int find_child(const struct path *dir, const char *name, struct path *child)
{
	struct dentry *dentry = lookup_positive_unlocked(name, dir->dentry, strlen(name));

	if (IS_ERR(dentry))
		return PTR_ERR(dentry);
	*child = (struct path){ .mnt = mntget(dir->mnt), .dentry = dentry };
	return 0;
}

/* No watch on the cgroup sees what is done with the file. */
static struct file *open_file(const struct path *dir, const char *name, int flags)
{
	struct file *file = ERR_PTR(-EISDIR);
	struct path path;
	int err = find_child(dir, name, &path);

	if (err)
		return ERR_PTR(err);
	if (d_is_reg(path.dentry))
		file = dentry_open(&path, flags | __FMODE_NONOTIFY, current_cred());
	path_put(&path);
	return file;
}

/* @text must have room for a page. A file that does not exist reads as empty. */
int ksu_cgroup_read(const struct path *dir, const char *name, char *text)
{
	struct file *file = open_file(dir, name, O_RDONLY);
	loff_t pos = 0;
	ssize_t len;

	text[0] = '\0';
	if (IS_ERR(file))
		return PTR_ERR(file) == -ENOENT ? 0 : PTR_ERR(file);

	len = kernel_read(file, text, PAGE_SIZE - 1, &pos);
	ksu_fput_sync(file);
	if (len < 0)
		return len;
	if (len == PAGE_SIZE - 1)
		return -E2BIG;
	text[len] = '\0';
	strim(text);
	return 0;
}

static int write_file(const struct path *dir, const char *name, const char *text, size_t len)
{
	struct file *file = open_file(dir, name, O_WRONLY);
	loff_t pos = 0;
	ssize_t ret;

	if (IS_ERR(file))
		return PTR_ERR(file);
	ret = kernel_write(file, text, len, &pos);
	ksu_fput_sync(file);
	return min_t(ssize_t, ret, 0);
}

static void save_setting(struct ksu_save *s, const struct path *dir, ksu_id_t id,
			 const struct setting *setting, char *text)
{
	struct ksu_cgroup_setting_rec rec = { .file = setting->file, .value = text };

	ksu_refuse_error(s, ksu_cgroup_read(dir, setting->file, text), "read its cgroup");
	if (!*text || !strcmp(text, setting->initial))
		return;
	if (setting->feature)
		ksu_need(s, setting->feature);
	ksu_emit(s, cgroup_setting, 0, id, &rec);
}

static bool is_set(const struct path *dir, const char *file, char *text)
{
	int err = ksu_cgroup_read(dir, file, text);

	return err ? err == -E2BIG : *text;
}

static void save_settings(struct ksu_save *s, const struct path *dir, ksu_id_t id, char *text)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(settings); i++)
		save_setting(s, dir, id, &settings[i], text);
	for (i = 0; i < ARRAY_SIZE(system_settings) && s->whole_system; i++)
		save_setting(s, dir, id, &system_settings[i], text);
	for (i = 0; i < ARRAY_SIZE(device_settings) && !s->whole_system; i++)
		if (is_set(dir, device_settings[i], text))
			ksu_refuse(s, "%s of cgroup %pd cannot be carried", device_settings[i],
				   dir->dentry);
}

/* A manager that is carried counts on all the controllers that it has enabled. */
static void need_controllers(struct ksu_save *s, char *names)
{
	while (names && *names)
		ksu_need_member(s, "cgroup", strsep(&names, " "));
}

static void save_dir(struct ksu_save *s, struct cgroup *cgroup, const struct path *dir,
		     ksu_id_t id, char *text)
{
	const struct inode *inode = d_inode(dir->dentry);
	struct ksu_cgroup_rec rec = {
		.parent = ksu_save_find(s, cgroup, cgroup_parent(cgroup)),
		.uid = i_uid_read(inode),
		.gid = i_gid_read(inode),
		.mode = inode->i_mode & S_IALLUGO,
		.subtree_control = text,
	};

	if (rec.parent) {
		rec.name = dir->dentry->d_name.name;
		if (cgroup->dom_cgrp != cgroup || cgroup->nr_threaded_children)
			ksu_refuse(s, "the threaded cgroup %pd cannot be carried", dir->dentry);
		if (IS_ENABLED(CONFIG_CGROUP_BPF))
			ksu_device_filters_save(s, cgroup, dir, id);
	} else if (s->whole_system) {
		rec.mount = ksu_filesystem_save(s, dir->mnt, true);
	}
	if (rec.parent || s->whole_system)
		save_settings(s, dir, id, text);
	if (s->whole_system)
		ksu_cgroup_save_rest(s, cgroup, dir, id, text);
	ksu_cgroup_xattrs_save(s, dir, id);
	ksu_refuse_error(s, ksu_cgroup_read(dir, "cgroup.subtree_control", text),
			 "read its cgroup");
	ksu_emit(s, cgroup, id, 0, &rec);
	if (s->whole_system)
		need_controllers(s, text);
}

/* The parent of @cgroup must have been saved already. @text is a page of scratch space. */
static void save_one(struct ksu_save *s, struct cgroup *cgroup, const struct path *root,
		     char *text)
{
	struct path dir = { .mnt = root->mnt };
	ksu_id_t id;

	if (!ksu_save_once(s, cgroup, cgroup, &id))
		return;

	dir.dentry = kernfs_node_dentry(cgroup->kn, root->dentry->d_sb);
	if (ksu_refuse_error(s, PTR_ERR_OR_ZERO(dir.dentry), "find its cgroup"))
		return;
	save_dir(s, cgroup, &dir, id, text);
	dput(dir.dentry);
}

/* Returns the cgroup after @prev, parents first, with a reference. It drops that to @prev. */
static struct cgroup *next_cgroup(struct cgroup *prev)
{
	struct cgroup_subsys_state *css = prev ? &prev->self : NULL;

	rcu_read_lock();
	do {
		css = css_next_descendant_pre(css, &cgrp_dfl_root.cgrp.self);
	} while (css && !css_tryget_online(css));
	rcu_read_unlock();
	if (prev)
		cgroup_put(prev);
	return css ? css->cgroup : NULL;
}

/* What blocks the update here belongs to no one process. */
static void save_tree(struct ksu_save *s, const struct path *root, char *text)
{
	struct ksu_where where = s->where;
	struct cgroup *cgroup = NULL;

	s->where = (struct ksu_where){};
	while ((cgroup = next_cgroup(cgroup))) {
		if (cgroup->level <= MAX_DEPTH)
			save_one(s, cgroup, root, text);
		else if (cgroup->level == MAX_DEPTH + 1)
			ksu_refuse(s, "a cgroup more than %d deep cannot be carried", MAX_DEPTH);
		cond_resched();
	}
	s->where = where;
}

static void save_with_ancestors(struct ksu_save *s, struct cgroup *cgroup)
{
	char *text __free(kfree) = kmalloc(PAGE_SIZE, GFP_KERNEL);
	struct path root;
	int level;

	if (ksu_refuse_error(s, text ? find_root(&root) : -ENOMEM, "read " CGROUP_MOUNT))
		return;
	if (s->whole_system)
		save_tree(s, &root, text);
	for (level = 0; level <= cgroup->level; level++)
		save_one(s, cgroup_ancestor(cgroup, level), &root, text);
	path_put(&root);
}

/*
 * Saves the cgroup of @task and its ancestors, or with the whole system all cgroups. Returns
 * the id of the record for that of @task.
 */
ksu_id_t ksu_cgroup_save(struct ksu_save *s, struct task_struct *task)
{
	struct cgroup *cgroup;
	bool has_v1;
	ksu_id_t id;

	rcu_read_lock();
	has_v1 = !list_is_singular(&task_css_set(task)->cgrp_links);
	cgroup = task_dfl_cgroup(task);
	cgroup_get(cgroup);
	rcu_read_unlock();

	if (has_v1)
		ksu_refuse(s, "membership of a version 1 cgroup cannot be carried");
	else if (cgroup->level > MAX_DEPTH)
		ksu_refuse(s, "a cgroup more than %d deep cannot be carried", MAX_DEPTH);
	else if (!ksu_save_find(s, cgroup, cgroup))
		save_with_ancestors(s, cgroup);

	id = ksu_save_find(s, cgroup, cgroup);
	cgroup_put(cgroup);
	return id;
}

static const char *cgroup_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_cgroup_rec *rec = ksu_rec(obj, cgroup);
	int depth;

	if (rec->parent && (!*rec->name || strchr(rec->name, '/') ||
			    is_dot_dotdot(rec->name, strlen(rec->name))))
		return "its name is invalid";
	for (depth = 0; obj; depth++) {
		if (depth > MAX_DEPTH || ksu_rec(obj, cgroup)->parent >= obj->id)
			return "its ancestors are too many or out of order";
		obj = ksu_image_object(image, ksu_rec(obj, cgroup)->parent);
	}
	return NULL;
}

static int make_child(const struct path *dir, const struct ksu_object *obj)
{
	const struct ksu_cgroup_rec *rec = ksu_rec(obj, cgroup);
	struct inode *inode = d_inode(dir->dentry);
	struct dentry *dentry;
	int err = mnt_want_write(dir->mnt);

	if (err)
		return err;

	inode_lock_nested(inode, I_MUTEX_PARENT);
	dentry = lookup_one_len(rec->name, dir->dentry, strlen(rec->name));
	err = PTR_ERR_OR_ZERO(dentry);
	if (!err) {
		err = vfs_mkdir(&nop_mnt_idmap, inode, dentry, rec->mode) ?:
		      ksu_cgroup_restore_id(obj, dir->dentry);
		dput(dentry);
	}
	inode_unlock(inode);
	mnt_drop_write(dir->mnt);
	return err;
}

static int set_owner(const struct path *dir, const char *name, const struct ksu_cgroup_rec *rec)
{
	struct iattr attr = {
		.ia_valid = ATTR_UID | ATTR_GID | (*name ? 0 : ATTR_MODE),
		.ia_uid = make_kuid(&init_user_ns, rec->uid),
		.ia_gid = make_kgid(&init_user_ns, rec->gid),
		.ia_mode = S_IFDIR | rec->mode,
	};
	struct path path = *dir;
	int err = *name ? find_child(dir, name, &path) : 0;

	if (err)
		return err;
	inode_lock(d_inode(path.dentry));
	err = notify_change(&nop_mnt_idmap, path.dentry, &attr, NULL);
	inode_unlock(d_inode(path.dentry));
	if (*name)
		path_put(&path);
	return err;
}

/* With the whole system, the root is found through the mount that stands for cgroup2. */
static int open_root(struct ksu_restore *r, struct cgroup_dir *dir, ksu_id_t mount)
{
	struct vfsmount *mnt;

	if (!mount)
		return find_root(&dir->path);
	mnt = ksu_mount_get(r, mount);
	if (IS_ERR(mnt))
		return PTR_ERR(mnt);
	if (mnt->mnt_sb->s_magic != CGROUP2_SUPER_MAGIC)
		return -ENODEV;
	dir->path = (struct path){ .mnt = mntget(mnt), .dentry = dget(mnt->mnt_sb->s_root) };
	dir->is_new = true;
	return 0;
}

static int open_dir(struct ksu_restore *r, struct cgroup_dir *dir, const struct ksu_object *obj)
{
	const struct ksu_cgroup_rec *rec = ksu_rec(obj, cgroup);
	struct cgroup_dir *parent = ksu_restore_get(r, rec->parent);
	int i, err;

	if (IS_ERR_OR_NULL(parent))
		return PTR_ERR_OR_ZERO(parent) ?: open_root(r, dir, rec->mount);

	err = make_child(&parent->path, obj);
	/* With the whole system, no manager has made any, and the owners have their own records. */
	if (r->whole_system) {
		dir->is_new = true;
		return err ?: find_child(&parent->path, rec->name, &dir->path);
	}
	if (err && err != -EEXIST)
		return err;

	dir->is_new = !err;
	err = find_child(&parent->path, rec->name, &dir->path);
	for (i = 0; i < ARRAY_SIZE(delegated) && dir->is_new && !err; i++)
		err = set_owner(&dir->path, delegated[i], rec);
	return err;
}

static int enable_controllers(const struct path *dir, const char *names)
{
	char command[MAX_CGROUP_TYPE_NAMELEN + 1];
	size_t len;
	int err = 0;

	for (; *names && !err; names = skip_spaces(names + len)) {
		len = strcspn(names, " ");
		snprintf(command, sizeof(command), "+%.*s", (int)len, names);
		err = write_file(dir, "cgroup.subtree_control", command, strlen(command));
		/*
		 * This kernel lacks the controller. That is harmless: if any of the
		 * controller's limits had been set, the update would have been
		 * refused.
		 */
		if (err == -EINVAL)
			err = 0;
	}
	return err;
}

static void *cgroup_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_cgroup_rec *rec = ksu_rec(obj, cgroup);
	struct cgroup_dir *dir = kzalloc(sizeof(*dir), GFP_KERNEL);
	int err;

	if (!dir)
		return ERR_PTR(-ENOMEM);

	err = open_dir(r, dir, obj) ?: enable_controllers(&dir->path, rec->subtree_control);
	if (!err)
		return dir;

	path_put(&dir->path);
	kfree(dir);
	return ERR_PTR(ksu_restore_fail(r, err, "cannot make the cgroup \"%s\" again: %pe",
					rec->name, ERR_PTR(err)));
}

int ksu_cgroup_join(struct ksu_restore *r, ksu_id_t id, struct task_struct *task)
{
	struct cgroup_dir *dir = ksu_restore_get(r, id);
	char pid[12];
	int err;

	if (IS_ERR_OR_NULL(dir))
		return PTR_ERR_OR_ZERO(dir);

	err = write_file(&dir->path, "cgroup.procs", pid, sprintf(pid, "%d", task->pid));
	if (err)
		ksu_restore_fail(r, err, "pid %d: cannot join the cgroup %pd: %pe", task->pid,
				 dir->path.dentry, ERR_PTR(err));
	return err;
}

/* Returns the directory of the cgroup @obj, which must have been created already. */
const struct path *ksu_cgroup_path(const struct ksu_object *obj)
{
	const struct cgroup_dir *dir = obj->live;

	return &dir->path;
}

static void cgroup_dir_put(struct ksu_restore *r, struct ksu_object *obj)
{
	struct cgroup_dir *dir = obj->live;

	if (dir)
		path_put(&dir->path);
	kfree(dir);
}

static const struct ksu_kind cgroup_kind = {
	.validate	= cgroup_validate,
	.create		= cgroup_create,
	.put		= cgroup_dir_put,
	.is_common	= ksu_always_common,
};

ksu_register_kind(cgroup, cgroup_kind);

static const char *setting_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_cgroup_setting_rec *rec = ksu_rec(obj, cgroup_setting);

	return ksu_cgroup_is_setting(rec->file) ? NULL : "its file is unknown";
}

static int write_line(struct ksu_restore *r, const struct path *dir, const char *file,
		      const char *line, size_t len)
{
	/* In io.cost.*, writing the parameters that follow this would switch it off. */
	const char *automatic = strnstr(line, "ctrl=auto", len);
	int err;

	if (automatic)
		len = automatic - line + strlen("ctrl=auto");
	err = write_file(dir, file, line, len);
	if (err != -ENODEV || !r->whole_system || !strstarts(file, "io."))
		return err;
	ksu_not_carried("%s of the cgroup %pd for a device that is gone: %*pE", file, dir->dentry,
			(int)len, line);
	return 0;
}

/*
 * Writes a setting line by line, because a cgroup file takes only one line at a time.
 * It skips a file that has the right text already, because some files reject their
 * own value.
 */
static int write_setting(struct ksu_restore *r, const struct path *dir,
			 const struct ksu_cgroup_setting_rec *rec)
{
	char *text __free(kfree) = kmalloc(PAGE_SIZE, GFP_KERNEL);
	const char *line = rec->value;
	int err = text ? ksu_cgroup_read(dir, rec->file, text) : -ENOMEM;
	size_t len;

	if (err || !strcmp(text, rec->value))
		return err;
	/* ../mm/charge.c restores the memory limits. */
	if (IS_ENABLED(CONFIG_MEMCG) && ksu_is_memory_limit(rec->file))
		return 0;

	for (; *line && !err; line = skip_spaces(line + len)) {
		len = strcspn(line, "\n");
		err = write_line(r, dir, rec->file, line, len);
	}
	return err;
}

/* The cpu.weight of an idle cgroup cannot be written, and reads differently in each series. */
static bool is_idle_weight(const struct ksu_object *obj)
{
	const struct ksu_object *other;

	if (strcmp(ksu_rec(obj, cgroup_setting)->file, "cpu.weight"))
		return false;
	ksu_for_each_child(other, obj->parent, cgroup_setting)
		if (!strcmp(ksu_rec(other, cgroup_setting)->file, "cpu.idle"))
			return true;
	return false;
}

/* Limits are set this late because a cgroup may already use more than they would admit. */
static int setting_link(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_cgroup_setting_rec *rec = ksu_rec(obj, cgroup_setting);
	const struct cgroup_dir *dir = obj->parent->live;
	int err = dir->is_new && !is_idle_weight(obj) ? write_setting(r, &dir->path, rec) : 0;

	if (err)
		ksu_restore_fail(r, err, "cannot set %s of the cgroup %pd: %pe", rec->file,
				 dir->path.dentry, ERR_PTR(err));
	return err;
}

static const struct ksu_kind setting_kind = {
	.validate = setting_validate,
	.link = setting_link,
};

ksu_register_kind(cgroup_setting, setting_kind);
