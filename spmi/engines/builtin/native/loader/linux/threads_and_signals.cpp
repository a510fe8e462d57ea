// Tells the sampler of each new thread, and of a program that wants the sampler's signal.
#include "loader/linux/real.h"
#include "system/linux/sampling.h"

#include <cerrno>
#include <cstdlib>
#include <pthread.h>

namespace {

using namespace spmi;

struct ThreadStart {
    void* (*run)(void*);
    void* argument;
};

void* run_sampled(void* erased) {
    ThreadStart start = *static_cast<ThreadStart*>(erased);
    std::free(erased);
    os::sample_this_thread();
    return start.run(start.argument);
}

// A signal takes some kilobytes of the thread's stack, which a small one may not have to spare.
// False for one that the program has made itself.
bool make_room_for_a_sample(pthread_attr_t& attributes) {
    constexpr size_t kSmallStack = 1 << 20;
    constexpr size_t kRoom = 32 << 10;
    void* lowest = nullptr;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &lowest, &size);
    if (size == 0 || size >= kSmallStack) {
        return true;
    }
    bool is_the_programs = reinterpret_cast<size_t>(lowest) + size != 0;
    return !is_the_programs && pthread_attr_setstacksize(&attributes, size + kRoom) == 0;
}

// These two are called after vfork and in signal handlers too, where no symbol may be looked up.
[[gnu::constructor]] void prepare_for_signals() {
    real<::sigaction>("sigaction");
    real<::signal>("signal");
}

} // namespace

#pragma GCC visibility push(default)

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*run)(void*), void* argument) noexcept {
    auto create = real<pthread_create>("pthread_create");
    pthread_attr_t roomier = attributes != nullptr ? *attributes : pthread_attr_t{};
    if (!os::is_sampling() || !make_room_for_a_sample(roomier)) {
        return create(thread, attributes, run, argument);
    }
    auto* start = static_cast<ThreadStart*>(std::malloc(sizeof(ThreadStart)));
    if (start == nullptr) {
        return EAGAIN;
    }
    *start = {run, argument};
    int error = create(thread, attributes != nullptr ? &roomier : nullptr, run_sampled, start);
    if (error != 0) {
        std::free(start);
    }
    return error;
}

extern "C" int sigaction(int number, const struct sigaction* action,
                         struct sigaction* before) noexcept {
    if (number == os::kSamplingSignal && os::is_sampling()) {
        if (action != nullptr) {
            os::give_up_the_signal();
        } else if (before != nullptr) {
            *before = os::earlier_action();
            return 0;
        }
    }
    return real<::sigaction>("sigaction")(number, action, before);
}

extern "C" sighandler_t signal(int number, sighandler_t handler) noexcept {
    if (number == os::kSamplingSignal && os::is_sampling()) {
        os::give_up_the_signal();
    }
    return real<::signal>("signal")(number, handler);
}

#pragma GCC visibility pop
