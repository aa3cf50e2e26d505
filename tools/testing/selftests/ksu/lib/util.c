// SPDX-License-Identifier: GPL-2.0
/* Files, time, events, children and threads. */
#include <limits.h>
#include <linux/sched.h>
#include <semaphore.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "internal.h"

#define THREAD_STACK_SIZE	(256 * 1024)
#define WAIT_STEP_MAX_MS	128
#define AWAIT_STEP_MAX_MS	1024

#define format_args(format) ({					\
	va_list args;						\
	char *text_;						\
	va_start(args, format);					\
	ASSERT_OK(vasprintf(&text_, format, args));		\
	va_end(args);						\
	text_;							\
})

char *ksu_format(const char *format, ...)
{
	return format_args(format);
}

static char *read_to_end(int fd)
{
	size_t size = 0, room = 0;
	char *text = NULL;
	ssize_t got;

	do {
		if (size == room) {
			room = 2 * room + 1024;
			text = realloc(text, room + 1);
			ASSERT_NE(text, NULL);
		}
		got = read(fd, text + size, room - size);
		size += got;
	} while (got > 0);
	if (got < 0) {
		free(text);
		return NULL;
	}
	text[size] = '\0';
	return text;
}

char *ksu_try_read(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char *text;

	if (fd < 0)
		return NULL;
	text = read_to_end(fd);
	close(fd);
	return text;
}

char *ksu_read_file(const char *path_format, ...)
{
	char *path = format_args(path_format);
	char *text = ksu_try_read(path);

	if (!text)
		FAIL("cannot read %s", path);
	free(path);
	return text;
}

void ksu_write_file(const char *path, const char *format, ...)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	char *text = format_args(format);

	if (fd < 0 || write(fd, text, strlen(text)) != strlen(text))
		FAIL("cannot write \"%s\" to %s", text, path);
	close(fd);
	free(text);
}

#define BOOT_RULES	"/etc/ksu-selftests.conf"
#define RESTORE_DROP_INS "/etc/systemd/system/ksu-restore.service.d"

void ksu_at_boot(const char *format, ...)
{
	int fd = ASSERT_OK(open(BOOT_RULES, O_WRONLY | O_CREAT | O_APPEND, 0644));
	char *line = format_args(format);

	ASSERT_OK(dprintf(fd, "%s\n", line));
	close(fd);
	ASSERT_TRUE(!mkdir(RESTORE_DROP_INS, 0755) || errno == EEXIST);
	ksu_write_file(RESTORE_DROP_INS "/selftests.conf",
		       "[Service]\nExecStartPre=-systemd-tmpfiles --create --remove " BOOT_RULES "\n");
}

char *ksu_field(const char *text, const char *key)
{
	size_t length = strlen(key);

	for (const char *line = text; *line; line += strspn(line, "\n")) {
		if (!strncmp(line, key, length) && line[length] == ':') {
			line += length + 1;
			line += strspn(line, " \t");
			return strndup(line, strcspn(line, "\n"));
		}
		line += strcspn(line, "\n");
	}
	FAIL("no field %s in \"%s\"", key, text);
}

int64_t ksu_now(clockid_t clock)
{
	struct timespec now;

	ASSERT_OK(clock_gettime(clock, &now));
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

void ksu_sleep_ms(long ms)
{
	struct timespec left = { ms / 1000, ms % 1000 * NSEC_PER_MSEC };

	while (nanosleep(&left, &left) && errno == EINTR)
		;
}

static void back_off(long *step_ms, long max_ms)
{
	if (*step_ms < max_ms)
		*step_ms = *step_ms * 2 ?: 2;
	ksu_sleep_ms(*step_ms);
}

bool ksu_wait_more(struct ksu_wait *wait)
{
	int64_t now = ksu_now(CLOCK_MONOTONIC);

	if (!wait->deadline)
		wait->deadline = now + KSU_WAIT_SECONDS * NSEC_PER_SEC;
	if (now > wait->deadline)
		return false;
	back_off(&wait->step_ms, WAIT_STEP_MAX_MS);
	return true;
}

/* mknod() needs no free descriptor, and leaves none for an update to find. */
void ksu_flag_set(const char *dir, const char *flag)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", dir, flag);
	if (mknod(path, S_IFREG | 0666, 0) && errno != EEXIST)
		FAIL("cannot create %s", path);
}

bool ksu_flag_test(const char *dir, const char *flag)
{
	int saved_errno = errno;
	char path[PATH_MAX];
	bool set;

	snprintf(path, sizeof(path), "%s/%s", dir, flag);
	set = !access(path, F_OK);
	errno = saved_errno;
	return set;
}

void ksu_post(const char *event)
{
	char flag[NAME_MAX];

	snprintf(flag, sizeof(flag), "event.%s", event);
	ksu_flag_set(ksu_case_dir ?: ".", flag);
}

bool ksu_posted(const char *event)
{
	char flag[NAME_MAX];

	snprintf(flag, sizeof(flag), "event.%s", event);
	return ksu_flag_test(ksu_case_dir ?: ".", flag);
}

void ksu_await(const char *event)
{
	long step_ms = 0;

	while (!ksu_posted(event))
		back_off(&step_ms, AWAIT_STEP_MAX_MS);
}

static char *try_read_proc(pid_t tid, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", tid, tid, name);
	return ksu_try_read(path);
}

char ksu_task_state(pid_t tid)
{
	char *stat = try_read_proc(tid, "stat");
	char *comm_end = stat ? strrchr(stat, ')') : NULL;
	char state = comm_end ? comm_end[2] : 0;

	free(stat);
	return state;
}

long ksu_blocked_in(pid_t tid)
{
	/* To /proc/PID/syscall, a task that is being woken from a pause is still blocked. */
	char *text = ksu_task_state(tid) == 'R' ? NULL : try_read_proc(tid, "syscall");
	long nr;

	if (!text || sscanf(text, "%ld", &nr) != 1)
		nr = -1;
	free(text);
	return nr;
}

size_t ksu_children(pid_t pid, pid_t *children, size_t max)
{
	char *list = try_read_proc(pid, "children");
	size_t count = 0;

	for (char *at = list; at && *at && count < max; at += strspn(at, " "))
		children[count++] = strtol(at, &at, 10);
	free(list);
	return count;
}

void ksu_kill_children(pid_t pid)
{
	pid_t children[256];
	size_t count = ksu_children(pid, children, ARRAY_SIZE(children));

	while (count--)
		kill(children[count], SIGKILL);
}

char *ksu_describe_status(int status)
{
	if (WIFSIGNALED(status))
		return ksu_format("was killed by signal %d (%s)", WTERMSIG(status),
				  strsignal(WTERMSIG(status)));
	return ksu_format("exited with %d", WEXITSTATUS(status));
}

void ksu_join_at(const char *file, int line, pid_t pid)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, __WALL)) != pid)
		ksu_fail(file, line, "cannot wait for child %d", pid);
	if (status)
		ksu_fail(file, line, "child %d %s", pid, ksu_describe_status(status));
}

void ksu_kill(pid_t pid)
{
	int status;

	ASSERT_GT(pid, 1);
	ASSERT_OK(kill(pid, SIGKILL));
	ASSERT_EQ(TEMP_FAILURE_RETRY(waitpid(pid, &status, __WALL)), pid);
	if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
		FAIL("child %d %s before it was killed", pid, ksu_describe_status(status));
}

long ksu_fork_as(pid_t pid)
{
	struct clone_args args = {
		.exit_signal = SIGCHLD,
		.set_tid = (uintptr_t)&pid,
		.set_tid_size = 1,
	};
	long child = syscall(SYS_clone3, &args, sizeof(args));

	if (!child)
		_exit(0);
	return child;
}

void ksu_idle(void)
{
	for (;;)
		pause();
}

struct thread_start {
	void *(*fn)(void *arg);
	void *arg;
	pid_t *tid;
	sem_t started;
};

static void *thread_main(void *data)
{
	struct thread_start *start = data;
	void *(*fn)(void *arg) = start->fn;
	void *arg = start->arg;

	if (start->tid)
		*start->tid = gettid();
	sem_post(&start->started);
	return fn(arg);
}

pthread_t ksu_thread(void *(*fn)(void *), void *arg, pid_t *tid)
{
	struct thread_start start = { .fn = fn, .arg = arg, .tid = tid };
	pthread_attr_t attr;
	pthread_t thread;

	ASSERT_OK(sem_init(&start.started, 0, 0));
	ASSERT_EQ(pthread_attr_init(&attr), 0);
	ASSERT_EQ(pthread_attr_setstacksize(&attr, THREAD_STACK_SIZE), 0);
	ASSERT_EQ(pthread_create(&thread, &attr, thread_main, &start), 0);
	pthread_attr_destroy(&attr);
	ASSERT_OK(TEMP_FAILURE_RETRY(sem_wait(&start.started)));
	return thread;
}

void *ksu_thread_join(pthread_t thread)
{
	void *result;

	ASSERT_EQ(pthread_join(thread, &result), 0);
	return result;
}
