// Each thread has a timer on its own CPU clock, whose signal stores the interrupted address. A
// thread that waits gets no signal. Such timers end at exec, and the child of a fork has none.
#include "system/sampling.h"

#include "system/linux/sampling.h"

#include <dirent.h>
#include <link.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

// The C library's own, past the loader's wrapper.
extern "C" int __sigaction(int, const struct sigaction*, struct sigaction*) noexcept;

namespace spmi::os {
namespace {

constexpr u64 kSecond = 1'000'000'000;
constexpr u64 kPage = 4096;
constexpr u64 kLargestFrame = 1 << 20;

using TimerSlot = std::atomic<int>; // a timer's id plus one, or zero

SampleLog* the_log;
bool takes_stacks;
timespec period;
pid_t sampled_process;
u64 cpu_time_at_the_start;
std::atomic<bool> is_on;
struct sigaction action_before;
pthread_key_t slot_of_the_thread;
TimerSlot timers[32768];
std::atomic<size_t> next_slot;

// The kernel's name for a thread's user and system time. That clock moves by whole ticks, so a
// thread that lives for less than one still gets its share of the samples.
clockid_t cpu_clock_of(pid_t thread) {
    return static_cast<clockid_t>(~static_cast<u32>(thread) << 3 | 4);
}

u64 time_on(clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return now.tv_sec * kSecond + now.tv_nsec;
}

u64 cpu_time_of_the_process() {
    return time_on(cpu_clock_of(0) & ~4);
}

// With a bad first argument this call only reads the set, and no sandbox forbids it.
bool is_readable(u64 address) {
    return syscall(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(u64)) != 0 && errno == EINVAL;
}

class StackReader {
public:
    bool read(u64 address, u64& word) {
        if (address % sizeof word != 0 || (address / kPage != page_ && !is_readable(address))) {
            return false;
        }
        page_ = address / kPage;
        word = *pointer_to<u64>(address);
        return true;
    }

private:
    u64 page_ = ~u64{0};
};

// Code for on-stack replacement copies the link of the frame that it replaces, and the chain then
// skips that frame's return address. It lies behind the link's first copy. Zero if there is none.
u64 behind_a_copy_of(u64 link, u64 from, StackReader& stack) {
    constexpr u64 kFarthest = 16 << 10;
    u64 word = 0;
    for (u64 at = from; at < std::min(link, from + kFarthest) && stack.read(at, word); at += 16) {
        if (word == link) {
            return stack.read(at + sizeof word, word) ? word : 0;
        }
    }
    return 0;
}

// By frame pointers, which managed code and the runtime keep.
size_t callers_of(const greg_t* registers, u64 (&callers)[kDeepestStack]) {
    StackReader stack;
    size_t count = 0;
    u64 below = registers[REG_RSP];
    // Only a function with no frame has this alignment, and the chain would skip its caller.
    if (below % 16 == 8 && stack.read(below, callers[count])) {
        count++;
    }
    u64 frame = registers[REG_RBP];
    while (count < kDeepestStack && frame - below < kLargestFrame &&
           stack.read(frame + sizeof frame, callers[count])) {
        count++;
        below = frame + sizeof frame;
        if (!stack.read(frame, frame)) {
            break;
        }
        u64 skipped = behind_a_copy_of(frame, below + sizeof frame, stack);
        if (can_be_an_address(skipped) && count < kDeepestStack) {
            callers[count++] = skipped | SampleLog::kBehindAReplacement;
        }
    }
    return count;
}

void on_tick(int, siginfo_t* info, void* context) {
    if (info->si_code != SI_TIMER) {
        return;
    }
    int error = errno;
    const greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    u64 periods = 1 + info->si_overrun;
    u64 address = registers[REG_RIP];
    u64 callers[kDeepestStack];
    size_t count = takes_stacks ? callers_of(registers, callers) : 0;
    the_log->add(SampleLog::Kind::sample, thread_id(), nanoseconds(), {periods, address},
                 bytes_at(callers, count * sizeof(u64)));
    errno = error;
}

void end_timer(void* slot) {
    int id = static_cast<TimerSlot*>(slot)->exchange(0);
    if (id != 0 && getpid() == sampled_process) {
        syscall(SYS_timer_delete, id - 1);
    }
}

TimerSlot* keep(int timer) {
    for (size_t tries = 0; tries < std::size(timers); tries++) {
        TimerSlot& slot = timers[next_slot++ % std::size(timers)];
        if (int none = 0; slot.compare_exchange_strong(none, timer + 1)) {
            return &slot;
        }
    }
    syscall(SYS_timer_delete, timer);
    return nullptr;
}

TimerSlot* start_timer(pid_t thread) {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = kSamplingSignal;
    event._sigev_un._tid = thread;
    int timer = 0;
    bool is_made = syscall(SYS_timer_create, cpu_clock_of(thread), &event, &timer) == 0;
    TimerSlot* slot = is_made ? keep(timer) : nullptr;
    itimerspec every{period, {0, period.tv_nsec / 2}};
    if (slot == nullptr || syscall(SYS_timer_settime, timer, 0, &every, nullptr) != 0) {
        the_log->note(SampleLog::kNoTimer);
    }
    if (slot != nullptr && !is_on) { // the sampling has ended meanwhile
        end_timer(slot);
    }
    return slot;
}

void sample_the_present_threads() {
    dirent** threads = nullptr;
    int count = scandir("/proc/self/task", &threads, nullptr, nullptr);
    if (count < 0) {
        return the_log->note(SampleLog::kNoTimer);
    }
    for (int index = 0; index < count; index++) {
        if (pid_t thread = std::atoi(threads[index]->d_name)) {
            start_timer(thread);
        }
        std::free(threads[index]);
    }
    std::free(threads);
}

bool is_the_signal_free() {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    __sigaction(kSamplingSignal, nullptr, &action_before);
    bool has_handler = action_before.sa_handler != SIG_DFL && action_before.sa_handler != SIG_IGN;
    return !has_handler && !sigismember(&blocked, kSamplingSignal);
}

void stop_the_timers() {
    is_on = false;
    the_log->note(SampleLog::kSignalInUse);
    for (TimerSlot& slot : timers) {
        end_timer(&slot);
    }
}

int log_library(dl_phdr_info* library, size_t, void*) {
    for (size_t index = 0; index < library->dlpi_phnum; index++) {
        const auto& segment = library->dlpi_phdr[index];
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) {
            u64 start = library->dlpi_addr + segment.p_vaddr;
            const char* path = *library->dlpi_name ? library->dlpi_name : program_invocation_name;
            the_log->add(SampleLog::Kind::library, 0, nanoseconds(),
                         {start, start + segment.p_memsz}, {path, strnlen(path, kLongestPath)});
        }
    }
    return 0;
}

void log_new_libraries() {
    static std::atomic<u64> logged_additions;
    u64 additions = 0;
    auto count = [](dl_phdr_info* library, size_t, void* to) {
        *static_cast<u64*>(to) = library->dlpi_adds;
        return 1;
    };
    dl_iterate_phdr(count, &additions);
    if (logged_additions.exchange(additions) != additions) {
        dl_iterate_phdr(log_library, nullptr);
    }
}

} // namespace

u64 nanoseconds() {
    return time_on(CLOCK_MONOTONIC);
}

u32 thread_id() {
    return syscall(SYS_gettid);
}

bool open_log(SampleLog& log, const char* directory) {
    if (!log.open(directory, getpid(), nanoseconds())) {
        return false;
    }
    the_log = &log;
    pthread_atfork(nullptr, nullptr, [] { the_log->close(); });
    return true;
}

void start_sampling(bool with_stacks) {
    if (!is_the_signal_free()) {
        return the_log->note(SampleLog::kSignalInUse);
    }
    if (clock_getres(cpu_clock_of(thread_id()), &period) != 0 ||
        pthread_key_create(&slot_of_the_thread, end_timer) != 0) {
        return the_log->note(SampleLog::kNoTimer);
    }
    period.tv_nsec = std::max<long>(period.tv_nsec, kSecond / 1000);
    the_log->set_period(period.tv_nsec);
    takes_stacks = with_stacks;
    sampled_process = getpid();
    // Not on the alternate stack: the runtime leaves a frame there while it works elsewhere.
    struct sigaction action{};
    action.sa_sigaction = on_tick;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigfillset(&action.sa_mask); // the runtime must not pause a thread that is in the handler
    __sigaction(kSamplingSignal, &action, nullptr);
    cpu_time_at_the_start = cpu_time_of_the_process();
    is_on = true;
    sample_the_present_threads();
}

void tend_sampling() {
    if (the_log == nullptr || !the_log->is_open()) {
        return;
    }
    int error = errno;
    log_new_libraries();
    if (is_on) {
        the_log->set_cpu_time(cpu_time_of_the_process() - cpu_time_at_the_start);
    }
    // A P/Invoke goes straight to the C library, unseen by the loader.
    struct sigaction action{};
    if (is_sampling() && __sigaction(kSamplingSignal, nullptr, &action) == 0 &&
        action.sa_sigaction != on_tick) {
        stop_the_timers();
    }
    errno = error;
}

bool is_sampling() {
    return is_on && getpid() == sampled_process;
}

void sample_this_thread() {
    pthread_setspecific(slot_of_the_thread, start_timer(thread_id()));
}

void give_up_the_signal() {
    stop_the_timers();
    __sigaction(kSamplingSignal, &action_before, nullptr); // which also drops pending ticks
}

const struct sigaction& earlier_action() {
    return action_before;
}

} // namespace spmi::os
