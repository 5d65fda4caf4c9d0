/* A fake clock for a whole test program, in place of the C library's. It stands still while any thread can run, and
 * otherwise jumps to the end of the next wait: an hour's timeout takes no time, and every time in a test is exact. */
#ifndef TESTS_UNIT_FLOW_CLOCK_H
#define TESTS_UNIT_FLOW_CLOCK_H

#include "flow/time.h"

#include <dirent.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

typedef struct sleeper {
    flow_time end;
    int bell;
    LIST_ENTRY(sleeper) others;
} sleeper;

static _Atomic flow_time fake_now = INT64_C(1800000000) * FLOW_SECOND;
static LIST_HEAD(, sleeper) sleepers;
static pthread_mutex_t sleepers_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t clock_thread;
static atomic_bool clock_stopped;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved ones */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    (void)clock;
    flow_time now = fake_now;
    *time = (struct timespec){now / FLOW_SECOND, now % FLOW_SECOND};
    return 0;
}

/* A thread that steps aside for a lock can still run. */
int nanosleep(const struct timespec *duration, struct timespec *left)
{
    (void)duration, (void)left;
    return sched_yield();
}

int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask)
{
    (void)mask;
    flow_time duration = timeout ? timeout->tv_sec * FLOW_SECOND + timeout->tv_nsec : 0;
    if (duration == 0)
        return poll(fds, count, timeout ? 0 : -1);

    sleeper self = {.end = fake_now + duration, .bell = eventfd(0, 0)};
    struct pollfd all[count + 1];
    memcpy(all, fds, count * sizeof *fds);
    all[count] = (struct pollfd){.fd = self.bell, .events = POLLIN};
    pthread_mutex_lock(&sleepers_lock);
    LIST_INSERT_HEAD(&sleepers, &self, others);
    pthread_mutex_unlock(&sleepers_lock);
    int ready = poll(all, count + 1, -1);
    pthread_mutex_lock(&sleepers_lock);
    LIST_REMOVE(&self, others);
    pthread_mutex_unlock(&sleepers_lock);
    close(self.bell);
    memcpy(fds, all, count * sizeof *fds);
    return ready - (all[count].revents != 0);
}

/* What _FORTIFY_SOURCE turns a ppoll into. */
int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask, size_t size)
{
    (void)size;
    int (*volatile fake)(struct pollfd *, nfds_t, const struct timespec *, const sigset_t *) = ppoll;
    return fake(fds, count, timeout, mask);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* How often the thread has gone to sleep, or -1 if it is not asleep. */
static long sleeps_of(const char *thread)
{
    char path[300], status[4096] = "";
    snprintf(path, sizeof path, "/proc/self/task/%s/status", thread);
    FILE *file = fopen(path, "r");
    if (file) {
        status[fread(status, 1, sizeof status - 1, file)] = '\0';
        fclose(file);
    }
    const char *sleeps = strstr(status, "\nvoluntary_ctxt_switches:");
    return sleeps && strstr(status, "State:\tS") ? strtol(strchr(sleeps, ':') + 1, NULL, 10) : -1;
}

/* A number that stays the same only while all other threads stay asleep; -1 if one is awake. */
static long sleeps_of_others(void)
{
    DIR *threads = opendir("/proc/self/task");
    long sum = 0;
    for (struct dirent *entry; sum >= 0 && (entry = readdir(threads));) {
        long id = strtol(entry->d_name, NULL, 10);
        long sleeps = id > 0 && id != gettid() ? sleeps_of(entry->d_name) : 0;
        sum = sleeps < 0 ? -1 : sum + id + sleeps;
    }
    closedir(threads);
    return sum;
}

static void wake_first_sleepers(void)
{
    pthread_mutex_lock(&sleepers_lock);
    flow_time next = FLOW_NEVER;
    for (sleeper *each = LIST_FIRST(&sleepers); each; each = LIST_NEXT(each, others))
        next = each->end < next ? each->end : next;
    for (sleeper *each = LIST_FIRST(&sleepers); each; each = LIST_NEXT(each, others)) {
        if (each->end == next) {
            fake_now = next;
            eventfd_write(each->bell, 1);
        }
    }
    pthread_mutex_unlock(&sleepers_lock);
}

static void *advance_clock(void *unused)
{
    while (!clock_stopped) {
        usleep(100);
        long sleeps = sleeps_of_others();
        if (sleeps >= 0 && sleeps == sleeps_of_others())
            wake_first_sleepers();
    }
    return unused;
}

/* The set-up and tear-down of a cmocka group. */
static int start_clock(void **state)
{
    (void)state;
    return pthread_create(&clock_thread, NULL, advance_clock, NULL);
}

static int stop_clock(void **state)
{
    (void)state;
    clock_stopped = true;
    return pthread_join(clock_thread, NULL);
}

#endif
