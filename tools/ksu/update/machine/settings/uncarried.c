// SPDX-License-Identifier: GPL-2.0
/* State of the machine that nothing carries, and that therefore blocks an update. */
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "machine/settings/knobs.h"

/**
 * struct sign - files that show such state
 * @paths: The patterns of the files.
 * @pattern: One pattern, which may have spaces, for the text that shows it. With NULL, it is
 *	enough that the file exists.
 * @what: What it shows.
 * @advice: The way out.
 */
struct sign {
	const char *paths;
	const char *pattern;
	const char *what;
	const char *advice;
};

#define TAINT_CPU_OUT_OF_SPEC	4

#define NOT_EMPTY	"?*"
#define NOT_ZERO	"[1-9]*"
#define BY_PID		"Reboot, or keep single processes with --pid"

static const struct sign in_sysfs[] = {
	{ "bus/pci/devices/*/sriov_numvfs", NOT_ZERO, "a device has virtual functions",
	  "Write 0 to that file" },
	{ "bus/@(pci|vmbus)/devices/*/driver_override", "[!(]*", "a device's driver is overridden",
	  "Write an empty line to that file" },
	{}
};

static const struct sign in_tracefs[] = {
	{ "instances/*", NULL, "there is a tracing instance", "Remove it" },
	{ "set_event", NOT_EMPTY, "trace events are enabled", "Empty that file" },
	{ "dynamic_events", NOT_EMPTY, "there are probes for tracing", "Empty that file" },
	{ "current_tracer", "!(nop)", "a tracer runs", "Write nop to that file" },
	{ "per_cpu/*/stats", "entries: [1-9]*", "the trace buffer has entries",
	  "Empty /sys/kernel/tracing/trace" },
	{}
};

static const struct sign in_securityfs[] = {
	{ "lsm", "*selinux*", "SELinux is active", BY_PID },
	{ "lsm", "*smack*", "Smack is active", BY_PID },
	{ "tomoyo/profile", "*mode=@(learning|permissive|enforcing)*", "TOMOYO has a policy",
	  BY_PID },
	{ "safesetid/*_policy", NOT_EMPTY, "SafeSetID has a policy", BY_PID },
	{ "ipe/policies/*", NULL, "IPE has a policy", BY_PID },
	{ "integrity/evm/evm", "!([02])", "EVM has been set up", BY_PID },
	{}
};

/* Only the kernel can tell its own groups from those of user space, and only in a mount. */
static const struct sign in_unmounted_configfs[] = {
	{ "*/*/.", NULL, "configfs has items but is not mounted", "Mount it" },
	{}
};

/* Some of the files are long lists, which take more than one read. */
static bool shows(int root, const char *path, const char *pattern)
{
	char *whole __autofree = format("/proc/self/fd/%d/%s", root, path);
	char *text __autofree = pattern ? read_file(whole) : NULL;

	return !pattern || (text && !fnmatch(pattern, text, FNM_EXTMATCH));
}

static void check_signs(struct machine_save *s, const char *type, const char *usual_place,
			const struct sign *sign)
{
	int root __autofd = mount_privately(type);

	for (; root >= 0 && sign->paths; sign++) {
		struct items paths __autoitems = find_paths(root, sign->paths);

		items_for_each(path, paths)
			if (shows(root, path->data, sign->pattern))
				machine_refuse(s, "%s (%s/%s), which cannot be carried. %s",
					       sign->what, usual_place, path->data, sign->advice);
	}
}

/* The kernel refuses a mount of nfsd, and to stop that ends the server too. */
static void check_nfs_server(struct machine_save *s, const char *mounts)
{
	int proc __autofd = mount_privately("proc");

	if (!strstr(mounts, " nfsd ") && (shows(proc, "net/rpc/nfsd", "*\nth [1-9]*") ||
					  shows(proc, "fs/nfs/exports", "*\n/*")))
		machine_refuse(s, "the NFS server runs or has exports, which cannot be carried. Stop nfs-server.service and run exportfs -ua, then start it after the update");
}

/* Unless IMA takes further rules, its file is gone or read-only once it has a policy. */
static void check_ima(struct machine_save *s)
{
	int root __autofd = mount_privately("securityfs");
	struct stat st;

	if (exists_at(root, "ima") &&
	    (fstatat(root, "ima/policy", &st, 0) || !(st.st_mode & 0200) ||
	     has_been_written("kernel/security/*ima/policy") ||
	     exists_at(AT_FDCWD, "/etc/ima/ima-policy")))
		machine_refuse(s, "IMA has been given a policy, which cannot be carried. " BY_PID);
}

static void check_interface(struct machine_save *s, const char *word, const char *what)
{
	if (has_been_written(word))
		machine_refuse(s, "%s, which cannot be carried. If that may be lost, write %s to " CHANGED_FILES,
			       what, word);
}

/* The kernel lists msr once it has been opened for writing, and a write sets the taint. */
static void check_hardware(struct machine_save *s)
{
	char *taints __autofree = read_file("/proc/sys/kernel/tainted");

	check_interface(s, "dcb", "a NIC's DCB settings have been changed");
	check_interface(s, "devlink", "a device has been set up with devlink");
	if (!taints || atol(taints) & TAINT_CPU_OUT_OF_SPEC)
		check_interface(s, "msr", "a model-specific register has been written");
}

static void refuse_uncarried(struct machine_save *s)
{
	char *mounts __autofree = read_file("/proc/self/mounts");

	check_signs(s, "sysfs", "/sys", in_sysfs);
	check_signs(s, "tracefs", "/sys/kernel/tracing", in_tracefs);
	check_signs(s, "securityfs", "/sys/kernel/security", in_securityfs);
	if (mounts && !strstr(mounts, " configfs "))
		check_signs(s, "configfs", "/sys/kernel/config", in_unmounted_configfs);
	check_nfs_server(s, mounts ?: "");
	check_ima(s);
	check_hardware(s);
}

static const struct part uncarried = {
	.name = "what is not carried",
	.save = refuse_uncarried,
};

register_part(uncarried);
