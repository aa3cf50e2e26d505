// SPDX-License-Identifier: GPL-2.0
/* "loops NAME" prints how many rounds of that loop the kernel serves in a second. */
#include <err.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE	4096
#define BATCH	256

static long check(long result)
{
	if (result < 0)
		err(1, "a system call has failed");
	return result;
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static int system_calls(void)
{
	for (int i = 0; i < BATCH; i++)
		getppid();
	return BATCH;
}

static int forks(void)
{
	if (!check(fork()))
		_exit(0);
	check(wait(NULL));
	return 1;
}

static int page_faults(void)
{
	volatile char *memory = mmap(NULL, BATCH * PAGE, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check((long)memory);
	for (int i = 0; i < BATCH; i++)
		memory[i * PAGE] = 1;
	check(munmap((void *)memory, BATCH * PAGE));
	return BATCH;
}

/* One connection, from its handshake to its reset, with ten requests and answers. */
static int loopback_tcp(void)
{
	static struct sockaddr_in address = { .sin_family = AF_INET };
	static int listener;
	struct linger abort = { .l_onoff = 1 };
	socklen_t size = sizeof(address);
	int ends[2];
	char byte = 0;

	if (!listener) {
		listener = check(socket(AF_INET, SOCK_STREAM, 0));
		check(listen(listener, 1));
		check(getsockname(listener, (struct sockaddr *)&address, &size));
	}
	ends[0] = check(socket(AF_INET, SOCK_STREAM, 0));
	check(connect(ends[0], (struct sockaddr *)&address, size));
	ends[1] = check(accept(listener, NULL, NULL));
	for (int i = 0; i < 20; i++) {
		check(write(ends[i % 2], &byte, 1));
		check(read(ends[!(i % 2)], &byte, 1));
	}
	check(setsockopt(ends[0], SOL_SOCKET, SO_LINGER, &abort, sizeof(abort)));
	close(ends[0]);
	close(ends[1]);
	return 1;
}

static const struct loop {
	const char *name;
	int (*some_rounds)(void);
} loops[] = {
	{ "system_calls", system_calls },
	{ "forks", forks },
	{ "page_faults", page_faults },
	{ "loopback_tcp", loopback_tcp },
	{}
};

int main(int argc, char **argv)
{
	const struct loop *loop = loops;
	double start, rounds = 0;

	while (loop->name && (argc != 2 || strcmp(loop->name, argv[1])))
		loop++;
	if (!loop->name)
		errx(2, "there is no such loop");

	loop->some_rounds();
	for (start = now(); now() < start + 1;)
		rounds += loop->some_rounds();
	printf("%f\n", rounds / (now() - start));
	return 0;
}
