#include "system/replaying.h"

#include <cstdio>
#include <ctime>
#include <fcntl.h>
#include <linux/memfd.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace spmi::os {

std::vector<std::string> arguments(int count, char** given) {
    return {given, given + count};
}

void crash_quietly() {
    rlimit no_core_files{};
    setrlimit(RLIMIT_CORE, &no_core_files);
}

void yield_to_all() {
    sched_param none{};
    sched_setscheduler(0, SCHED_IDLE, &none);
    // Many kernels first share the time among sessions, and a replayer has one to itself.
    if (std::FILE* session = std::fopen("/proc/self/autogroup", "w")) {
        std::fputs("19", session);
        std::fclose(session);
    }
}

void set_deadline(unsigned seconds) {
    alarm(seconds);
}

Handle take_stdout() {
    Handle taken = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    return taken;
}

Handle capture_stdout() {
    Handle captured = static_cast<Handle>(syscall(SYS_memfd_create, "listing", MFD_CLOEXEC));
    fcntl(captured, F_SETFL, O_APPEND);
    dup2(captured, STDOUT_FILENO);
    return captured;
}

bool take_printed(Handle captured, std::string& text) {
    std::fflush(nullptr);
    text.resize(lseek(captured, 0, SEEK_END));
    return read_at(captured, 0, text.data(), text.size()) == static_cast<i64>(text.size()) &&
           ftruncate(captured, 0) == 0;
}

u64 thread_nanoseconds() {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * u64{1000000000} + now.tv_nsec;
}

Handle open_counter(bool counts_instructions) {
    perf_event_attr event{};
    event.size = sizeof event;
    event.type = PERF_TYPE_SOFTWARE;
    event.config = PERF_COUNT_SW_TASK_CLOCK;
    if (counts_instructions) {
        event.type = PERF_TYPE_HARDWARE;
        event.config = PERF_COUNT_HW_INSTRUCTIONS;
    }
    event.pinned = 1; // a counter that takes turns with others gives estimates
    event.exclude_kernel = 1;
    event.exclude_hv = 1;
    return static_cast<Handle>(syscall(SYS_perf_event_open, &event, 0, -1, -1, 0));
}

u64 read_counter(Handle counter) {
    u64 value = 0;
    return read(counter, &value, sizeof value) == sizeof value ? value : 0;
}

} // namespace spmi::os
