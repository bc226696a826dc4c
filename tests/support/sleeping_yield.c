// Preloaded into the programs that the tests start, where it replaces sched_yield with a short sleep.
//
// MPI and the NCCL back end wait by calling sched_yield in a loop. Each call gives a whole time slice to any other busy
// process, so a job beside another test runs ten times slower. With no other process, the loop occupies a core.
#include <time.h>

static const long shortest_sleep_ns = 1000;
static const long longest_sleep_ns = 500000;
static const long new_wait_after_ns = 20000;

static long long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

// The sleep grows with the length of the wait, because each wake-up costs CPU time too.
int sched_yield(void) {
    static _Thread_local long long wait_began_ns, woke_ns;
    const long long called_ns = now_ns();
    if (called_ns - woke_ns > new_wait_after_ns) wait_began_ns = called_ns;

    const long long sleep_ns = shortest_sleep_ns + (called_ns - wait_began_ns) / 32;
    const struct timespec duration = {0, sleep_ns < longest_sleep_ns ? (long)sleep_ns : longest_sleep_ns};
    clock_nanosleep(CLOCK_MONOTONIC, 0, &duration, NULL);
    woke_ns = now_ns();
    return 0;
}
