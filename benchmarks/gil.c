// Samples CPU time: SIGPROF stops the thread that is running, which says whether it has the GIL.
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

int PyGILState_Check(void);

static atomic_llong last, held;

static long long cpu_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

// Signals merge during a long system call, so a sample counts for all the time since the last.
static void sample(int signal) {
  const long long now = cpu_nanoseconds(), passed = now - atomic_exchange(&last, now);
  if (PyGILState_Check()) held += passed;
}

void listen_for_samples(void) {
  const struct sigaction action = {.sa_handler = sample, .sa_flags = SA_RESTART};
  last = cpu_nanoseconds();
  sigaction(SIGPROF, &action, 0);
}

long long held_microseconds(void) { return held / 1000; }
