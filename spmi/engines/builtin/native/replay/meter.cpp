#include "meter.h"

#include "system/replaying.h"

#include <stdexcept>
#include <string>
#include <utility>

namespace spmi {

Meter::Meter(Bytes kind) : timed_(kind == "time") {
    if (kind != "counters" && kind != "task-clock") {
        return;
    }
    counter_.emplace(os::open_counter(kind == "counters"));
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
    if (counter_) {
        return os::read_counter(counter_->handle());
    }
    return timed_ ? os::thread_nanoseconds() : 0;
}

} // namespace spmi
