// SPDX-License-Identifier: GPL-2.0
/* The one limit of an update is the room for its image. The manual tells what goes into that. */
#include <limits.h>
#include <netinet/in.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "core.h"

#define SAMPLE		64
#define PAGE		4096

static void *idle(void *unused)
{
	ksu_idle();
}

static void add_thread(void)
{
	ksu_thread(idle, NULL, NULL);
}

static void add_descriptor(void)
{
	ASSERT_OK(dup(STDIN_FILENO));
}

static void add_file(void)
{
	ASSERT_OK(open("/usr/lib/x86_64-linux-gnu/libc.so.6", O_RDONLY));
}

/* The gap keeps it from merging with the last. */
static void add_mapping(void)
{
	char *pages = ASSERT_OK(mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	pages[0] = 1;
	ASSERT_OK(munmap(pages + PAGE, PAGE));
}

/* Both ends. */
static void add_connection(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	int listener = ASSERT_OK(socket(AF_INET, SOCK_STREAM, 0));

	ASSERT_OK(listen(listener, 1));
	ASSERT_OK(getsockname(listener, (void *)&address, &(socklen_t){ sizeof(address) }));
	ASSERT_OK(connect(ASSERT_OK(socket(AF_INET, SOCK_STREAM, 0)), (void *)&address,
			  sizeof(address)));
	ASSERT_OK(accept(listener, NULL, NULL));
	close(listener);
}

static void add_process(void)
{
	IDLE_CHILD();
}

static const struct cost {
	const char *name;
	void (*add)(void);
	size_t bytes;
} costs[] = {
	{ "process", add_process, 8192 },
	{ "thread", add_thread, 1280 },
	{ "descriptor", add_descriptor, 64 },
	{ "file", add_file, 512 },
	{ "mapping", add_mapping, 160 },
	{ "connection", add_connection, 2 * 1280 },
};

static void repeat(void (*add)(void), size_t times)
{
	while (times--)
		add();
}

/* A record, up to the value of its first field. */
struct record {
	uint32_t type, size, id, parent;
	uint32_t tag, value_size;
	uint64_t value;
};

/* In bytes. Every socket of the machine in TIME_WAIT is in the image, and these come and go. */
struct usage {
	uint64_t own, time_wait, nr_time_wait;
};

static struct usage sum_up(const char *records, uint64_t size, uint32_t last_id)
{
	const uint32_t tcp_time_wait = 328;
	uint32_t *sizes = calloc(last_id + 1, sizeof(*sizes));
	struct usage usage = {};
	const struct record *rec;

	for (uint64_t at = 0; at < size; at += sizes[rec->id]) {
		rec = (const void *)(records + at);
		sizes[rec->id] = offsetof(struct record, tag) + rec->size;
	}
	for (uint64_t at = 0; at < size; at += sizes[rec->id]) {
		rec = (const void *)(records + at);
		if (rec->type != tcp_time_wait)
			continue;
		/* With the record of its addresses. */
		usage.time_wait += sizes[rec->id] + sizes[rec->value];
		usage.nr_time_wait++;
	}
	usage.own = size - usage.time_wait;
	free(sizes);
	return usage;
}

/* The records of a process that has @count of something. */
static struct usage measure(void (*add)(void), size_t count)
{
	const size_t last_id_at = 28, records_at = 56;
	pid_t pid = IDLE_CHILD(repeat(add, count));
	struct ksu_save_attr attr = {
		.pids = (uintptr_t)&pid,
		.nr_pids = 1,
		.dump_fd = ASSERT_OK(open(".", O_TMPFILE | O_RDWR, 0600)),
	};
	const uint64_t *section;
	struct usage usage;
	size_t size;
	char *dump;

	ASSERT_EQ(enable_save_state(&attr, sizeof(attr), KSU_SAVE_CHECK | KSU_SAVE_DUMP), 0);
	size = ASSERT_OK(lseek(attr.dump_fd, 0, SEEK_END));
	dump = ASSERT_OK(mmap(NULL, size, PROT_READ, MAP_PRIVATE, attr.dump_fd, 0));
	section = (const void *)(dump + records_at);
	usage = sum_up(dump + section[0], section[1], *(uint32_t *)(dump + last_id_at));
	munmap(dump, size);
	close(attr.dump_fd);
	return usage;
}

static void costs_no_more(void)
{
	const struct cost *cost = ksu_row;
	uint64_t before = measure(cost->add, 1).own;

	ASSERT_LE((measure(cost->add, 1 + SAMPLE).own - before) / SAMPLE, cost->bytes);
}

static void __attribute__((constructor)) add_costs(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(costs); i++)
		ksu_add_case(ksu_format("cost_of_a_%s", costs[i].name), KSU_CASE_ALONE,
			     costs_no_more, &costs[i]);
}

TEST_ALONE(cost_of_a_closed_connection)
{
	struct usage usage;

	ksu_join(CHILD(repeat(add_connection, SAMPLE)));
	usage = measure(add_descriptor, 1);
	ASSERT_GE(usage.nr_time_wait, SAMPLE);
	ASSERT_LE(usage.time_wait / usage.nr_time_wait, 512);
}

/* Each open file has its own record of its name, and this one takes nearly a page. */
static void open_long_names(size_t bytes)
{
	size_t count = bytes / (PATH_MAX - 2 * NAME_MAX);
	char name[NAME_MAX + 1] = "";

	ASSERT_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 2 * count, 2 * count }));
	memset(name, 'n', NAME_MAX);
	for (int depth = 1; depth < PATH_MAX / sizeof(name); depth++) {
		ASSERT_OK(mkdir(name, 0700));
		ASSERT_OK(chdir(name));
	}
	while (count--)
		ASSERT_OK(open(".", O_RDONLY));
}

TEST_ALONE(image_does_not_fit)
{
	pid_t small = CHILD(ksu_await("refused")), large;
	struct ksu_state_info info;
	struct ksu_blocker blocker;

	ASSERT_OK(is_state_present(&info, sizeof(info), 0));
	large = IDLE_CHILD(open_long_names(info.region_bytes / 4));
	ksu_assert_refused(large, KSU_BLOCKER_SYSTEM, 0, "does not fit");

	ksu_load_next(NULL);
	mark(small);
	mark(large);
	blocker = refused_reboot();
	ASSERT_EQ(blocker.kind, KSU_BLOCKER_SYSTEM);
	ASSERT_CONTAINS(blocker.reason, ksu_format("its %llu KiB of the reserved region (ksu_region=)",
						   info.region_bytes / 4 / 1024));
	ksu_kill(large);
	ASSERT_EQ(save_one(0, KSU_SAVE_CHECK), 0);
	ksu_post("refused");
	ksu_join(small);
	shell("kexec -s -u");
}

TEST_CARRY(descriptor_above_the_limit_of_a_new_boot)
{
	const int high = 1 << 20;

	ksu_write_file("/proc/sys/fs/nr_open", "%d", 2 * high);
	ASSERT_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ high + 1, high + 1 }));
	ASSERT_OK(dup3(STDIN_FILENO, high, O_CLOEXEC));
	ksu_update();
	ASSERT_EQ(fcntl(high, F_GETFD), FD_CLOEXEC);
}
