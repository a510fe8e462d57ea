#include "meter.h"

#include <ctime>
#include <linux/perf_event.h>
#include <stdexcept>
#include <string>
#include <sys/syscall.h>
#include <utility>

namespace spmi {

Meter::Meter(Bytes kind) : timed_(kind == "time") {
    if (kind != "counters" && kind != "task-clock") {
        return;
    }
    perf_event_attr event{};
    event.size = sizeof event;
    event.type = PERF_TYPE_HARDWARE;
    event.config = PERF_COUNT_HW_INSTRUCTIONS;
    if (kind == "task-clock") {
        event.type = PERF_TYPE_SOFTWARE;
        event.config = PERF_COUNT_SW_TASK_CLOCK;
    }
    event.pinned = 1; // a counter that takes turns with others gives estimates
    event.exclude_kernel = 1;
    event.exclude_hv = 1;
    counter_.emplace(static_cast<int>(syscall(SYS_perf_event_open, &event, 0, -1, -1, 0)));
    if (!counter_->is_open()) {
        throw std::runtime_error(std::string("no counter: ") + std::strerror(errno));
    }
    if (read() == read()) {
        throw std::runtime_error("no counter: it stands still");
    }
}

u64 Meter::take() {
    return std::exchange(total_, 0);
}

void Meter::set(bool running) {
    if (running != running_) {
        total_ += running ? -read() : read();
        running_ = running;
    }
}

u64 Meter::read() const {
    u64 value = 0;
    if (counter_) {
        return ::read(counter_->descriptor(), &value, sizeof value) == sizeof value ? value : 0;
    }
    if (timespec now{}; timed_ && clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) == 0) {
        value = now.tv_sec * u64{1000000000} + now.tv_nsec;
    }
    return value;
}

} // namespace spmi
