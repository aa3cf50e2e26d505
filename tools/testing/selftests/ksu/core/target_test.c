// SPDX-License-Identifier: GPL-2.0
/*
 * Next kernels that cannot restore what a process holds. Each is a copy of the
 * real one with its manifest edited, or the real one with another command line.
 */
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "core.h"
#include "lib/internal.h"

#define KERNEL		"vmlinuz"
#define NR_MSEAL	462
#define COMMAND		"ksu-update --dry-run --append \"$PARAMETERS\" ./" KERNEL

static struct ksu_manifest manifest;
static char *release;

static void copy_kernel(void)
{
	release = strstr(getenv("KSU_NEXT"), "vmlinuz-") + strlen("vmlinuz-");
	shell("cp \"$KSU_NEXT\" " KERNEL);
	ksu_manifest_load(&manifest, KERNEL);
}

static void write_manifest(void)
{
	size_t size = manifest.nr_entries * sizeof(*manifest.entries);
	int fd = ASSERT_OK(open(KERNEL, O_WRONLY));

	ASSERT_OK(lseek(fd, manifest.offset, SEEK_SET));
	ASSERT_EQ(write(fd, &manifest.chunk, sizeof(manifest.chunk)), sizeof(manifest.chunk));
	ASSERT_EQ(write(fd, manifest.entries, size), size);
	close(fd);
}

static struct ksu_manifest_entry *entry(enum ksu_manifest_what what, const char *name)
{
	struct ksu_manifest_entry *found = ksu_manifest_find(&manifest, what, name);

	ASSERT_NE(found, NULL);
	return found;
}

static struct ksu_manifest_entry *field(const char *record, const char *name)
{
	struct ksu_manifest_entry *found = entry(KSU_MANIFEST_RECORD, record);

	do
		ASSERT_EQ((++found)->what, KSU_MANIFEST_FIELD);
	while (strcmp(found->name, name));
	return found;
}

static void drop(struct ksu_manifest_entry *first, size_t nr)
{
	manifest.nr_entries -= nr;
	manifest.chunk.size -= nr * sizeof(*first);
	memmove(first, first + nr, (manifest.entries + manifest.nr_entries - first) * sizeof(*first));
}

static char *cmdline_with(const char *parameters)
{
	return ksu_format("%s %s", strtok(ksu_read_file("/proc/cmdline"), "\n"), parameters);
}

/* The dry run's first blocker. There are @count. */
static struct ksu_blocker dry_run(pid_t pid, const char *parameters, long count)
{
	struct ksu_blocker blockers[MAX_BLOCKERS] = {};
	long found = ksu_check_against(KERNEL, cmdline_with(parameters), &pid, 1, blockers,
				       MAX_BLOCKERS);

	for (long i = 0; i < found && i < MAX_BLOCKERS; i++)
		ksu_log("with \"%s\": %s", parameters, ksu_describe_blocker(&blockers[i]));
	ASSERT_EQ(found, count);
	return blockers[0];
}

/* The command and reboot() say what the dry run has said, and @pid runs on to its end. */
static void assert_all_refuse(pid_t pid, const char *parameters, const struct ksu_blocker *expected)
{
	struct ksu_blocker blocker;

	ASSERT_OK(setenv("PARAMETERS", parameters, 1));
	shell(ksu_format("exec >output 2>&1; %s --pid %d; echo status $?", COMMAND, pid));
	ASSERT_CONTAINS(ksu_read_file("output"), expected->reason);
	ASSERT_CONTAINS(ksu_read_file("output"), "status 3\n");

	shell("kexec -s -l " KERNEL " --command-line=\"$(cat /proc/cmdline) $PARAMETERS\"");
	mark(pid);
	blocker = refused_reboot();
	ASSERT_MEMEQ(&blocker, expected, sizeof(blocker));
	shell("kexec -s -u");

	ksu_post("refused");
	ksu_join(pid);
}

/* A child that has run @hold, and runs it again after the refusal. */
static pid_t holder(void (*hold)(void))
{
	pid_t pid = CHILD(hold(); ksu_post("holds"); ksu_await("refused"); hold());

	ksu_await("holds");
	return pid;
}

static void hold_nothing(void)
{
}

static void hold_fd(int fd)
{
	ASSERT_OK(dup2(ASSERT_OK(fd), BLOCKING_FD));
	close(fd);
}

static void hold_eventfd(void)
{
	hold_fd(eventfd(5, 0));
}

static void hold_ipv6_socket(void)
{
	hold_fd(socket(AF_INET6, SOCK_DGRAM, 0));
}

static void hold_audit_socket(void)
{
	hold_fd(socket(AF_NETLINK, SOCK_RAW, NETLINK_AUDIT));
}

static void hold_tmpfs_file(void)
{
	hold_fd(open("/dev/shm", O_PATH));
}

static void hold_second_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(1, &cpus);
	ASSERT_OK(sched_setaffinity(0, sizeof(cpus), &cpus));
}

static void drop_ipv6(void)
{
	drop(entry(KSU_MANIFEST_FEATURE, "ipv6"), 1);
}

static void unset_tmpfs(void)
{
	entry(KSU_MANIFEST_FEATURE, "fs:tmpfs")->value = 0;
}

static void drop_eventfd_kind(void)
{
	drop(entry(KSU_MANIFEST_KIND, "eventfd"), 1);
}

static void drop_eventfd_record(void)
{
	struct ksu_manifest_entry *record = entry(KSU_MANIFEST_RECORD, "eventfd");
	size_t nr = 1;

	while (record[nr].what == KSU_MANIFEST_FIELD)
		nr++;
	drop(record, nr);
}

static void drop_eventfd_count(void)
{
	drop(field("eventfd", "count"), 1);
}

static void narrow_eventfd_count(void)
{
	field("eventfd", "count")->value = 0x6;
}

static void lower_highest_fd(void)
{
	field("fd", "nr")->value = BLOCKING_FD - 1;
}

static const struct lack {
	const char *name;
	void (*hold)(void);
	void (*edit)(void);
	const char *parameters;
	const char *text;
} lacks[] = {
	{ "feature", hold_ipv6_socket, drop_ipv6, "", "the feature \"ipv6\"" },
	{ "file_system", hold_tmpfs_file, unset_tmpfs, "", "the feature \"fs:tmpfs\"" },
	{ "kind", hold_eventfd, drop_eventfd_kind, "", "the record type \"eventfd\"" },
	{ "type", hold_eventfd, drop_eventfd_record, "", "the record type \"eventfd\"" },
	{ "tag", hold_eventfd, drop_eventfd_count, "", "the field \"eventfd.count\"" },
	{ "flag", hold_eventfd, narrow_eventfd_count, "", "\"eventfd.count\" comes to 0x5" },
	{ "range", hold_eventfd, lower_highest_fd, "", "\"fd.nr\" comes to 0x2a" },
	{ "ipv6_by_parameter", hold_ipv6_socket, NULL, "ipv6.disable=1", "on its command line" },
	{ "audit_by_parameter", hold_audit_socket, NULL, "audit=off", "on its command line" },
	{ "cpu_by_parameter", hold_second_cpu, NULL, "nr_cpus=1", "2 of \"cpus\"" },
};

static void refused_for_lack(void)
{
	const struct lack *lack = ksu_row;
	pid_t pid = holder(lack->hold);
	struct ksu_blocker blocker;

	copy_kernel();
	if (lack->edit)
		lack->edit();
	write_manifest();

	blocker = dry_run(pid, lack->parameters, 1);
	ASSERT_EQ(blocker.pid, pid);
	ASSERT_EQ(blocker.fd, lack->hold == hold_second_cpu ? -1 : BLOCKING_FD);
	ASSERT_CONTAINS(blocker.reason, lack->text);
	ASSERT_CONTAINS(blocker.reason, release);
	assert_all_refuse(pid, lack->parameters, &blocker);
}

static void hold_sealed_page(void)
{
	void *page = ASSERT_OK(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	ASSERT_OK(syscall(NR_MSEAL, page, 1, 0));
}

/* For Linux 6.1, the edit changes nothing. */
TEST_ALONE(lacks_what_a_later_series_has)
{
	struct ksu_blocker blocker;
	pid_t pid;

	ksu_require("mseal");
	pid = holder(hold_sealed_page);
	copy_kernel();
	entry(KSU_MANIFEST_FEATURE, "mseal")->value = 0;
	write_manifest();

	blocker = dry_run(pid, "", 1);
	ASSERT_EQ(blocker.kind, KSU_BLOCKER_MAPPING);
	ASSERT_EQ(blocker.pid, pid);
	ASSERT_CONTAINS(blocker.reason, "the feature \"mseal\"");
	assert_all_refuse(pid, "", &blocker);
}

/* Only what a process uses counts: a field that is zero is not even written. */
TEST_ALONE(lacks_what_nobody_needs)
{
	pid_t pid = IDLE_CHILD(hold_fd(eventfd(0, 0)));

	copy_kernel();
	drop_ipv6();
	drop_eventfd_count();
	drop(entry(KSU_MANIFEST_KIND, "timerfd"), 1);
	field("fd", "nr")->value = BLOCKING_FD;
	/* An entry from a later KSU. */
	entry(KSU_MANIFEST_FEATURE, "fs:xfs")->what = 1000;
	write_manifest();
	dry_run(pid, "ipv6.disable=1 nosmp", 0);
}

static void remove_entries(void)
{
	drop(manifest.entries, manifest.nr_entries);
}

static void raise_formats(void)
{
	manifest.chunk.oldest_format = ++manifest.chunk.newest_format;
}

static void repeat_entry(void)
{
	*entry(KSU_MANIFEST_FEATURE, "ipv6") = *entry(KSU_MANIFEST_FEATURE, "cpus");
}

static void cut_last_entry(void)
{
	manifest.chunk.size--;
}

static void overstate_size(void)
{
	manifest.chunk.size = UINT32_MAX;
}

static void overrun_name(void)
{
	memset(entry(KSU_MANIFEST_FEATURE, "ipv6")->name, 'x', KSU_MANIFEST_NAME_LEN);
}

static void zero_entry(void)
{
	*entry(KSU_MANIFEST_FEATURE, "ipv6") = (struct ksu_manifest_entry){};
}

static void orphan_field(void)
{
	manifest.entries[0].what = KSU_MANIFEST_FIELD;
}

static const struct fault {
	const char *name;
	void (*edit)(void);
	const char *text;
	bool every_way;
} faults[] = {
	{ "missing", remove_entries, "has no manifest", true },
	{ "of_later_format", raise_formats, "reads image formats", true },
	{ "repeats_entry", repeat_entry, "manifest is damaged", true },
	{ "cut_short", cut_last_entry, "manifest is damaged" },
	{ "overstates_size", overstate_size, "has no manifest" },
	{ "has_endless_name", overrun_name, "manifest is damaged" },
	{ "has_zeroed_entry", zero_entry, "manifest is damaged" },
	{ "begins_with_field", orphan_field, "manifest is damaged" },
};

static void refused_for_fault(void)
{
	const struct fault *fault = ksu_row;
	pid_t pid = holder(hold_nothing);
	struct ksu_blocker blocker;

	copy_kernel();
	fault->edit();
	write_manifest();

	blocker = dry_run(pid, "", 1);
	ASSERT_EQ(blocker.kind, KSU_BLOCKER_TARGET);
	ASSERT_CONTAINS(blocker.reason, fault->text);
	if (fault->every_way)
		assert_all_refuse(pid, "", &blocker);
}

TEST_ALONE(cpu_features_change)
{
	pid_t pid = holder(hold_nothing);
	struct ksu_blocker blocker;

	copy_kernel();
	ASSERT_CONTAINS(dry_run(pid, "\"clearcpuid=avx\"", 1).reason, "clearcpuid=");
	ASSERT_CONTAINS(dry_run(pid, "gather-data-sampling=force", 1).reason, "gather_data");
	ASSERT_CONTAINS(dry_run(pid, "no5lvl", 1).reason, "no5lvl");
	blocker = dry_run(pid, "noxsave", 1);
	ASSERT_EQ(blocker.kind, KSU_BLOCKER_TARGET);
	ASSERT_CONTAINS(blocker.reason, "noxsave");
	assert_all_refuse(pid, "noxsave", &blocker);
}

TEST_ALONE(parameters_are_read_as_the_kernel_does)
{
	pid_t pid = IDLE_CHILD(hold_ipv6_socket(); hold_second_cpu());

	copy_kernel();
	dry_run(pid, "noxsaves x=\"a noxsave b\" maxcpus=2 ipv6.disable=1 ipv6.disable=0", 0);
	dry_run(pid, "nr_cpus=1 nr_cpus=8 ipv6.disable=\"0x1\"", 2);
}

static void __attribute__((constructor)) add_rows(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(lacks); i++)
		ksu_add_case(ksu_format("lacks_%s", lacks[i].name), KSU_CASE_ALONE,
			     refused_for_lack, &lacks[i]);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		ksu_add_case(ksu_format("manifest_%s", faults[i].name), KSU_CASE_ALONE,
			     refused_for_fault, &faults[i]);
}
