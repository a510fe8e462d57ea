// Measures what the JIT costs: this thread's CPU time, or a counter of the kernel's.
#pragma once

#include "file.h"

#include <optional>

namespace spmi {

class Meter {
public:
    // `kind` is "time", "counters" or "task-clock". The last is a counter that every kernel has,
    // and is there to test the counters' path without hardware counters. With any other, the meter
    // reads zero. Throws std::runtime_error for a missing counter.
    explicit Meter(Bytes kind);

    // Runs the meter while it lives, or with `running` false, stops it.
    class Span {
    public:
        Span(Meter& meter, bool running) : meter_(meter), before_(meter.running_) {
            meter_.set(running);
        }
        ~Span() { meter_.set(before_); }

    private:
        Meter& meter_;
        bool before_;
    };

    // A counter is exact, so it is worth stopping while the JIT's calls are answered. Reading the
    // clock that often would disturb the time more than the answers do.
    bool is_counter() const { return counter_.has_value(); }

    u64 take();

private:
    void set(bool running);
    u64 read() const;

    std::optional<File> counter_;
    bool timed_;
    bool running_ = false;
    u64 total_ = 0;
};

} // namespace spmi
