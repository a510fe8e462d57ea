// Native threads that are hard to sample. Odd.cs starts them.
#include <alloca.h>
#include <csignal>
#include <ctime>
#include <pthread.h>

namespace {

void work_for(long milliseconds) {
    timespec used{};
    while (used.tv_sec * 1000 + used.tv_nsec / 1'000'000 < milliseconds) {
        for (volatile int step = 0; step < 20'000; step = step + 1) {
        }
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
}

constexpr long less_than_a_signal_frame = 900;
constexpr long small_stack = 65536;

// Of the size that was asked for, whatever was given.
long free_stack() {
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    void* lowest = nullptr;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    char* top = static_cast<char*>(lowest) + size;
    return small_stack - (top - static_cast<char*>(__builtin_frame_address(0)));
}

void run_to_its_end(void* (*work)(void*), const pthread_attr_t* attributes) {
    pthread_t thread;
    pthread_create(&thread, attributes, work, nullptr);
    pthread_join(thread, nullptr);
}

} // namespace

extern "C" void SmallStack() {
    work_for(1); // binding its calls takes kilobytes of stack, the more the wider the vectors
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, small_stack);
    run_to_its_end(
        [](void*) -> void* {
            auto* most =
                static_cast<volatile char*>(alloca(free_stack() - less_than_a_signal_frame));
            most[0] = 100;
            work_for(most[0]);
            return nullptr;
        },
        &attributes);
}

extern "C" void BlockedSignals() {
    run_to_its_end(
        [](void*) -> void* {
            sigset_t all;
            sigfillset(&all);
            pthread_sigmask(SIG_BLOCK, &all, nullptr);
            work_for(700);
            return nullptr;
        },
        nullptr);
}
