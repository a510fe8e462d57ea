// The runtime handles a null reference on an alternate stack that has no room for a second signal.
// A sample at that moment would end the process. So each thread gets a larger stack in its place,
// and is shown its own when it asks.
#include "loader/linux/signal_stacks.h"

#include "loader/linux/real.h"
#include "system/files.h"

#include <csignal>
#include <sys/mman.h>

namespace {

using namespace spmi;

constexpr size_t kGuardBytes = 4096;
constexpr size_t kRoomForASample = 64 << 10;

struct Substitution {
    stack_t theirs;
    stack_t ours;
};

bool enlarges;
[[gnu::tls_model("initial-exec")]] thread_local Substitution substitution;

[[gnu::constructor]] void prepare_for_signal_stacks() {
    real<sigaltstack>("sigaltstack");
}

// It has no memory where `wanted` is to stay.
stack_t larger_than(const stack_t* wanted) {
    if (!enlarges || wanted == nullptr || (wanted->ss_flags & SS_DISABLE) != 0) {
        return {};
    }
    size_t size = wanted->ss_size + kRoomForASample;
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        return {};
    }
    mprotect(start, kGuardBytes, PROT_NONE);
    return {start, wanted->ss_flags, size};
}

void release(const stack_t& ours) {
    if (ours.ss_sp != nullptr) {
        munmap(ours.ss_sp, ours.ss_size);
    }
}

} // namespace

void spmi::enlarge_signal_stacks() {
    enlarges = os::variable("SPMI_SAMPLES") != nullptr;
}

extern "C" [[gnu::visibility("default")]] int sigaltstack(const stack_t* wanted,
                                                          stack_t* before) noexcept {
    Substitution next{wanted ? *wanted : stack_t{}, larger_than(wanted)};
    if (real<sigaltstack>("sigaltstack")(next.ours.ss_sp ? &next.ours : wanted, before) != 0) {
        release(next.ours);
        return -1;
    }
    if (before != nullptr && before->ss_sp != nullptr && before->ss_sp == substitution.ours.ss_sp) {
        before->ss_sp = substitution.theirs.ss_sp;
        before->ss_size = substitution.theirs.ss_size;
    }
    if (wanted != nullptr) {
        release(substitution.ours);
        substitution = next;
    }
    return 0;
}
