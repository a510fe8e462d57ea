// Native threads that are hard to sample. Odd.cs starts them.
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

void run_to_its_end(void* (*work)(void*), const pthread_attr_t* attributes) {
    pthread_t thread;
    pthread_create(&thread, attributes, work, nullptr);
    pthread_join(thread, nullptr);
}

} // namespace

extern "C" void SmallStack() {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 16384);
    run_to_its_end(
        [](void*) -> void* {
            volatile char most_of_the_stack[9000];
            most_of_the_stack[0] = 100;
            work_for(most_of_the_stack[0]);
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
