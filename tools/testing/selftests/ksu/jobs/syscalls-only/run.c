// SPDX-License-Identifier: GPL-2.0
/*
 * Updates made with nothing but the four system calls and kexec, and what holds
 * between the boot and load_saved_state(). Each step is one boot.
 */
#include <arpa/inet.h>
#include <linux/netlink.h>
#include <linux/sched.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "harness.h"

#define STATE_DIR	"/var/tmp/ksu-syscalls-only"
#define DISCONNECTED	"/srv/job/disconnected"
#define TIED		"/srv/job/tied"
#define PORT_RANGE	"/proc/sys/net/ipv4/ip_local_port_range"
#define LAST_PID	"/proc/sys/kernel/ns_last_pid"

#define NR_THREADS	200
#define PORT		20000
#define NETLINK_PORT	0x4b535521
#define PAGE		4096
#define KEPT_BYTES	(64 << 20)
#define KEPT_PAGES	(KEPT_BYTES / PAGE)
#define PAGEMAP_FRAME	((1ULL << 55) - 1)

/* The kept process and its threads. The runs of later boots read them from a file. */
static pid_t ids[1 + NR_THREADS];

static struct sockaddr_in loopback(int port)
{
	return (struct sockaddr_in){ AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
}

/* Returns the socket, or -1. */
static int bind_to(int port)
{
	struct sockaddr_in address = loopback(port);
	int fd = ASSERT_OK(socket(AF_INET, SOCK_STREAM, 0));

	if (!bind(fd, &address, sizeof(address)))
		return fd;
	close(fd);
	return -1;
}

static int bind_netlink(int protocol)
{
	struct sockaddr_nl address = { AF_NETLINK, .nl_pid = NETLINK_PORT };
	int fd = ASSERT_OK(socket(AF_NETLINK, SOCK_RAW, protocol));

	return bind(fd, (void *)&address, sizeof(address));
}

static void read_frames(const char *memory, uint64_t *frames)
{
	const size_t size = KEPT_PAGES * sizeof(*frames);
	int fd = ASSERT_OK(open("/proc/self/pagemap", O_RDONLY));

	ASSERT_EQ(pread(fd, frames, size, (uintptr_t)memory / PAGE * sizeof(*frames)), size);
	close(fd);
	for (size_t i = 0; i < KEPT_PAGES; i++) {
		frames[i] &= PAGEMAP_FRAME;
		ASSERT_NE(frames[i], 0);
	}
}

static void *idle(void *unused)
{
	ksu_idle();
}

static void detach(void)
{
	ASSERT_OK(setsid());
	ASSERT_OK(dup2(ASSERT_OK(open("/dev/null", O_RDONLY)), STDIN_FILENO));
	ASSERT_OK(dup2(ASSERT_OK(creat("log", 0644)), STDOUT_FILENO));
	ASSERT_OK(dup2(STDOUT_FILENO, STDERR_FILENO));
	closefrom(STDERR_FILENO + 1);
}

static void start_threads(void)
{
	int fd = ASSERT_OK(creat("ids", 0644));

	ids[0] = getpid();
	for (int i = 1; i <= NR_THREADS; i++)
		ksu_thread(idle, NULL, &ids[i]);
	ASSERT_EQ(write(fd, ids, sizeof(ids)), sizeof(ids));
	close(fd);
}

/* The kept process. It checks itself for every client, and tells its count of updates. */
static __noreturn void serve(void)
{
	static uint64_t frames[KEPT_PAGES], frames_now[KEPT_PAGES];
	char *memory = ASSERT_OK(mmap(NULL, KEPT_BYTES, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	int listener;

	detach();
	start_threads();
	ksu_fill(memory, KEPT_BYTES, 1);
	read_frames(memory, frames);
	ASSERT_OK(bind_netlink(NETLINK_ROUTE));
	listener = ASSERT_OK(bind_to(PORT));
	ASSERT_OK(listen(listener, 1));
	for (;;) {
		int client = ASSERT_OK(accept(listener, NULL, NULL));
		long updates = was_state_restored(0);

		read_frames(memory, frames_now);
		ASSERT_MEMEQ(frames_now, frames, sizeof(frames));
		ksu_verify(memory, KEPT_BYTES, 1);
		ASSERT_EQ(write(client, &updates, sizeof(updates)), sizeof(updates));
		/* The client closes first, so that no TIME_WAIT holds the port. */
		ASSERT_EQ(read(client, &updates, 1), 0);
		close(client);
	}
}

static void read_ids(void)
{
	int fd = ASSERT_OK(open("ids", O_RDONLY));

	ASSERT_EQ(read(fd, ids, sizeof(ids)), sizeof(ids));
	close(fd);
}

static void assert_serves(long expected_updates)
{
	struct sockaddr_in address = loopback(PORT);
	int fd = ASSERT_OK(socket(AF_INET, SOCK_STREAM, 0));
	long updates;

	ASSERT_OK(connect(fd, &address, sizeof(address)));
	if (read(fd, &updates, sizeof(updates)) != sizeof(updates))
		FAIL("the kept process has failed: %s", ksu_read_file("log"));
	ASSERT_EQ(updates, expected_updates);
	close(fd);
	for (int i = 0; i <= NR_THREADS; i++)
		ASSERT_OK(tgkill(ids[0], ids[i], 0));
	ksu_wait_blocked(ids[0], SYS_accept);
}

static long save(pid_t pid, __u32 flags)
{
	struct ksu_save_attr attr = { .pids = (uintptr_t)&pid, .nr_pids = 1 };

	return enable_save_state(&attr, sizeof(attr), flags);
}

static struct ksu_state_info assert_state(enum ksu_state state)
{
	struct ksu_state_info info;

	ASSERT_EQ(is_state_present(&info, sizeof(info), 0), state == KSU_STATE_WAITING);
	ASSERT_STREQ(info.error, "");
	ASSERT_EQ(info.state, state);
	return info;
}

/* Each round starts the kernel's count just below a kept id. */
static void assert_ids_reserved(void)
{
	for (int i = 0; i <= NR_THREADS; i++) {
		pid_t child;

		ASSERT_ERRNO(ksu_fork_as(ids[i]), EEXIST);
		ASSERT_ERRNO(kill(ids[i], 0), ESRCH);
		ksu_write_file(LAST_PID, "%d", ids[i] - 1);
		child = CHILD();
		ksu_join(child);
		for (int j = 0; j <= NR_THREADS; j++)
			ASSERT_NE(child, ids[j]);
	}
}

static void assert_port_reserved(void)
{
	char *range = ksu_read_file(PORT_RANGE);
	int other;

	ASSERT_ERRNO(bind_to(PORT), EADDRINUSE);
	/* Of these two ephemeral ports, only one is free. */
	ksu_write_file(PORT_RANGE, "%d %d", PORT, PORT + 1);
	other = ASSERT_OK(bind_to(0));
	ASSERT_ERRNO(bind_to(0), EADDRINUSE);
	close(other);
	ksu_write_file(PORT_RANGE, "%s", range);
}

/* Freed pages wait in the CPUs' own lists before they count in MemFree. */
static long long free_bytes(void)
{
	const char *zones = ksu_read_file("/proc/zoneinfo");
	long long bytes = atoll(ksu_field(ksu_read_file("/proc/meminfo"), "MemFree")) << 10;

	while ((zones = strstr(zones, " count:"))) {
		zones += strlen(" count:");
		bytes += atoll(zones) * PAGE;
	}
	return bytes;
}

static void start_and_mark(void)
{
	pid_t pid = CHILD(serve());

	ksu_wait_blocked(pid, SYS_accept);
	read_ids();
	assert_serves(0);
	ASSERT_EQ(save(pid, KSU_SAVE_CHECK), 0);
	ASSERT_EQ(save(pid, 0), 0);
}

static void first_boot(void)
{
	assert_state(KSU_STATE_NONE);
	ASSERT_OK(symlink("/dev/null", "/etc/systemd/system/ksu-restore.service"));
	start_and_mark();
}

static void reserved_until_loaded(void)
{
	struct ksu_state_info info = assert_state(KSU_STATE_WAITING);

	ASSERT_EQ(info.nr_processes, 1);
	ASSERT_EQ(info.nr_threads, 1 + NR_THREADS);
	ASSERT_GE(info.kept_bytes, KEPT_BYTES);
	ASSERT_LT(info.image_bytes, KEPT_BYTES / 8);
	ASSERT_ERRNO(save(getpid(), 0), EBUSY);
	assert_ids_reserved();
	assert_port_reserved();
	ASSERT_ERRNO(bind_netlink(NETLINK_ROUTE), EADDRINUSE);
	ASSERT_OK(bind_netlink(NETLINK_KOBJECT_UEVENT));

	ASSERT_EQ(load_saved_state(NULL, 0, 0), 0);
	assert_state(KSU_STATE_RESTORED);
	assert_serves(1);
	ASSERT_STREQ(ksu_field(ksu_read_file("/proc/%d/status", ids[0]), "PPid"), "1");
	ASSERT_EQ(was_state_restored(0), 0);
	ASSERT_ERRNO(load_saved_state(NULL, 0, 0), ENOENT);
	ASSERT_EQ(save(ids[0], 0), 0);
}

static void discard_releases_everything(void)
{
	long long before = free_bytes();

	assert_state(KSU_STATE_WAITING);
	ASSERT_EQ(load_saved_state(NULL, 0, KSU_LOAD_DISCARD), 0);
	WAIT_FOR(free_bytes() - before > KEPT_BYTES / 4 * 3);
	assert_state(KSU_STATE_DISCARDED);
	ASSERT_ERRNO(load_saved_state(NULL, 0, 0), ENOENT);
	for (int i = 0; i <= NR_THREADS; i++)
		ksu_join(ASSERT_OK(ksu_fork_as(ids[i])));
	/* This binds the ports again. */
	start_and_mark();
}

static void image_is_left_waiting(void)
{
	assert_state(KSU_STATE_WAITING);
}

static void assert_plain_boot(void)
{
	assert_state(KSU_STATE_NONE);
	ASSERT_ERRNO(load_saved_state(NULL, 0, 0), ENOENT);
	close(ASSERT_OK(bind_to(PORT)));
}

static void old_image_is_not_replayed(void)
{
	assert_plain_boot();
	ASSERT_EQ(assert_state(KSU_STATE_NONE).region_bytes, 160 << 20);
	start_and_mark();
	ASSERT_EQ(system(DISCONNECTED " start"), 0);
	ASSERT_EQ(system(TIED " start"), 0);
}

static void confined_caller_cannot_load(void)
{
	assert_state(KSU_STATE_WAITING);
	ksu_join(CHILD(ASSERT_OK(unshare(CLONE_NEWNET));
		       ASSERT_ERRNO(load_saved_state(NULL, 0, 0), EPERM)));
	ASSERT_EQ(system(TIED " load"), 0);
	assert_serves(1);
	ASSERT_EQ(system(DISCONNECTED " check"), 0);
}

static void marks_do_not_outlast_an_update(void)
{
	struct ksu_blocker blocker;
	pid_t child = CHILD(detach(); ksu_idle());

	assert_plain_boot();
	ASSERT_EQ(assert_state(KSU_STATE_NONE).region_bytes, 0);
	ksu_wait_blocked(child, SYS_pause);
	ASSERT_GE(ksu_check(&child, 1, &blocker, 1), 1);
	ASSERT_EQ(blocker.kind, KSU_BLOCKER_SYSTEM);
	ASSERT_CONTAINS(blocker.reason, "ksu_region=");
	ksu_kill(child);
}

#define STEP(fn, ...) { #fn, fn, __VA_ARGS__ }

static const struct step {
	const char *name;
	void (*fn)(void);
	const char *next_parameters;
} steps[] = {
	STEP(first_boot),
	STEP(reserved_until_loaded),
	STEP(discard_releases_everything),
	STEP(image_is_left_waiting, "ksu_region=160M"),
	STEP(old_image_is_not_replayed),
	STEP(confined_caller_cannot_load, "ksu_region=0"),
	STEP(marks_do_not_outlast_an_update),
};

static bool run_step(int boot)
{
	pid_t child = CHILD(steps[boot - 1].fn());
	int status;

	ASSERT_EQ(waitpid(child, &status, 0), child);
	printf("%s %d %s\n", status ? "not ok" : "ok", boot, steps[boot - 1].name);
	return !status;
}

int main(void)
{
	int boot = atoi(getenv("KSU_BOOT") ?: "0");
	struct ksu_blocker blocker;

	if (boot < 1 || boot > ARRAY_SIZE(steps))
		FAIL("This job replaces the kernel. Run it with ksu-vm.");
	setvbuf(stdout, NULL, _IONBF, 0);
	if (boot == 1) {
		printf("TAP version 13\n1..%zu\n", ARRAY_SIZE(steps));
		ASSERT_OK(mkdir(STATE_DIR, 0755));
	}
	ASSERT_OK(chdir(STATE_DIR));
	if (boot > 1)
		read_ids();
	if (!run_step(boot))
		return EXIT_FAILURE;
	if (boot == ARRAY_SIZE(steps))
		return EXIT_SUCCESS;

	ksu_load_next(steps[boot - 1].next_parameters);
	ksu_reboot();
	FAIL("reboot() has failed: %s", ksu_refusal(&blocker, 1) > 0 ? blocker.reason : "no blocker");
}
