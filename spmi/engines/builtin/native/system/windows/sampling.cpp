// Windows has no signal for a thread's CPU time. So a thread of the sampler's own watches the
// others' clocks, and pauses one whose clock has moved, to read its address.
#include "system/sampling.h"

#include "win32.h"

#include <psapi.h>
#include <set>
#include <unordered_map>
#include <vector>

namespace spmi::os {
namespace {

constexpr u64 kSecond = 1'000'000'000;
constexpr u64 kClockUnit = 100;          // nanoseconds
constexpr u64 kPeriod = kSecond / 64;    // the tick by which those clocks move
constexpr i64 kPause = kSecond / 250;    // between two looks at them
constexpr size_t kStackWords = 64 << 10; // of which a copy is unwound
constexpr DWORD kThreadRights =
    THREAD_QUERY_INFORMATION | THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT;

SampleLog* the_log;

template <class Function> Function* from_ntdll(const char* name) {
    void* function = reinterpret_cast<void*>(GetProcAddress(GetModuleHandleW(L"ntdll.dll"), name));
    return reinterpret_cast<Function*>(function);
}

u64 cpu_time_of(HANDLE thread) {
    FILETIME start{}, end{}, system{}, user{};
    GetThreadTimes(thread, &start, &end, &system, &user);
    return kClockUnit * (load<u64>(&system) + load<u64>(&user));
}

bool is_managed(HMODULE library) {
    u64 base = address_of(library);
    auto* headers =
        pointer_to<IMAGE_NT_HEADERS>(base + pointer_to<IMAGE_DOS_HEADER>(base)->e_lfanew);
    return headers->OptionalHeader.Magic != IMAGE_NT_OPTIONAL_HDR64_MAGIC ||
           headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR].Size != 0;
}

// Unwinding takes locks that a paused thread may hold, so it works on a copy once that runs again.
class StackCopy {
public:
    void take(const CONTEXT& context) {
        MEMORY_BASIC_INFORMATION region{};
        start_ = context.Rsp;
        bytes_ = 0;
        if (VirtualQuery(pointer_to<void>(start_), &region, sizeof region) != 0) {
            u64 rest = address_of(region.BaseAddress) + region.RegionSize - start_;
            ReadProcessMemory(GetCurrentProcess(), pointer_to<void>(start_), words_.data(),
                              std::min<u64>(rest, kStackWords * sizeof(u64)), &bytes_);
        }
    }

    size_t callers_of(CONTEXT context, u64 (&callers)[kDeepestStack]) {
        std::for_each_n(words_.begin(), bytes_ / sizeof(u64), [&](u64& word) { move(word); });
        std::for_each(&context.Rax, &context.Rip, [&](u64& word) { move(word); });
        size_t count = 0;
        unwind(context, callers, count);
        return count;
    }

private:
    // What points into the stack is to point into the copy.
    void move(u64& word) const {
        if (word - start_ < bytes_) {
            word += address_of(words_.data()) - start_;
        }
    }

    // The code may have been unloaded since, so a fault only ends the stack.
    void unwind(CONTEXT& context, u64* callers, size_t& count) const {
        __try {
            while (count < kDeepestStack && context.Rsp - address_of(words_.data()) < bytes_ &&
                   step(context)) {
                callers[count++] = context.Rip;
            }
        } __except (EXCEPTION_EXECUTE_HANDLER) {
        }
    }

    [[gnu::noinline]] static bool step(CONTEXT& context) {
        DWORD64 base = 0;
        DWORD64 frame = 0;
        void* data = nullptr;
        if (auto* function = RtlLookupFunctionEntry(context.Rip, &base, nullptr)) {
            RtlVirtualUnwind(UNW_FLAG_NHANDLER, base, context.Rip, function, &context, &data,
                             &frame, nullptr);
        } else { // it has no frame
            context.Rip = *pointer_to<u64>(context.Rsp);
            context.Rsp += sizeof(u64);
        }
        return context.Rip != 0;
    }

    std::vector<u64> words_ = std::vector<u64>(kStackWords);
    u64 start_ = 0;
    SIZE_T bytes_ = 0;
};

class Sampler {
public:
    explicit Sampler(bool takes_stacks) : takes_stacks_(takes_stacks) {}

    bool can_work() const { return next_thread_ && lock_process_ && unlock_process_ && timer_; }

    void run() {
        // What the threads have done so far counts for nothing.
        for_each_thread([&](HANDLE thread, u32 id) { sampled_[id] = cpu_time_of(thread); });
        for (;;) {
            LARGE_INTEGER due{};
            due.QuadPart = -kPause / static_cast<i64>(kClockUnit);
            SetWaitableTimer(timer_, &due, 0, nullptr, nullptr, FALSE);
            WaitForSingleObject(timer_, INFINITE);
            look_at_all();
        }
    }

private:
    template <class Visit> void for_each_thread(Visit visit) {
        HANDLE thread = nullptr;
        for (HANDLE next = nullptr;
             next_thread_(GetCurrentProcess(), thread, kThreadRights, 0, 0, &next) == 0;) {
            close(thread);
            thread = next;
            if (u32 id = GetThreadId(thread); id != thread_id()) {
                visit(thread, id);
            }
        }
        close(thread);
    }

    static void close(HANDLE thread) {
        if (thread != nullptr) {
            CloseHandle(thread);
        }
    }

    void look_at_all() {
        std::unordered_map<u32, u64> alive;
        for_each_thread([&](HANDLE thread, u32 id) {
            u64 time = cpu_time_of(thread);
            u64 sampled = std::min(sampled_[id], time);
            u64 periods = (time - sampled) / kPeriod;
            alive[id] = sampled + periods * kPeriod;
            if (periods > 0) {
                sample(thread, id, periods);
            }
        });
        sampled_.swap(alive);
    }

    void sample(HANDLE thread, u32 id, u64 periods) {
        CONTEXT context{};
        context.ContextFlags = CONTEXT_CONTROL | CONTEXT_INTEGER;
        // ExitProcess takes this lock, and then ends this thread. That must not leave it paused.
        lock_process_();
        bool is_paused = SuspendThread(thread) != MAXDWORD;
        bool is_read = is_paused && GetThreadContext(thread, &context);
        u64 time = nanoseconds();
        if (is_read && takes_stacks_) {
            stack_.take(context);
        }
        if (is_paused) {
            ResumeThread(thread);
        }
        unlock_process_();
        if (is_read) {
            u64 callers[kDeepestStack];
            size_t count = takes_stacks_ ? stack_.callers_of(context, callers) : 0;
            log_library_at(context.Rip);
            std::for_each_n(callers, count, [&](u64 address) { log_library_at(address); });
            the_log->add(SampleLog::Kind::sample, id, time, {periods, context.Rip},
                         bytes_at(callers, count * sizeof(u64)));
        }
    }

    void log_library_at(u64 address) {
        void* base = nullptr;
        HMODULE library = nullptr;
        if (RtlPcToFileHeader(pointer_to<void>(address), &base) == nullptr ||
            !libraries_.insert(base).second ||
            !GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, static_cast<wchar_t*>(base),
                                &library)) {
            return;
        }
        MODULEINFO about{};
        if (!is_managed(library) &&
            GetModuleInformation(GetCurrentProcess(), library, &about, sizeof about)) {
            std::wstring path = filled_by(
                [&](wchar_t* to, DWORD size) { return GetModuleFileNameW(library, to, size); });
            the_log->add(SampleLog::Kind::library, 0, nanoseconds(),
                         {address_of(base), address_of(base) + about.SizeOfImage},
                         narrow(path).substr(0, kLongestPath));
        }
        FreeLibrary(library);
    }

    static HANDLE new_timer() {
        constexpr DWORD kHighResolution = 2; // since Windows 10, version 1803
        HANDLE timer = CreateWaitableTimerExW(nullptr, nullptr, kHighResolution, TIMER_ALL_ACCESS);
        return timer ? timer : CreateWaitableTimerExW(nullptr, nullptr, 0, TIMER_ALL_ACCESS);
    }

    using NextThread = LONG WINAPI(HANDLE, HANDLE, ACCESS_MASK, ULONG, ULONG, HANDLE*);
    using Action = void WINAPI();

    NextThread* next_thread_ = from_ntdll<NextThread>("NtGetNextThread");
    Action* lock_process_ = from_ntdll<Action>("RtlAcquirePebLock");
    Action* unlock_process_ = from_ntdll<Action>("RtlReleasePebLock");
    HANDLE timer_ = new_timer();
    bool takes_stacks_;
    StackCopy stack_;
    std::unordered_map<u32, u64> sampled_; // by thread: how much of its time has its samples
    std::set<void*> libraries_;
};

DWORD WINAPI run_sampler(void* sampler) {
    static_cast<Sampler*>(sampler)->run();
    return 0;
}

} // namespace

u64 nanoseconds() {
    LARGE_INTEGER now{}, frequency{};
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&frequency);
    u64 ticks = now.QuadPart;
    u64 in_a_second = frequency.QuadPart;
    return ticks / in_a_second * kSecond + ticks % in_a_second * kSecond / in_a_second;
}

u32 thread_id() {
    return GetCurrentThreadId();
}

bool open_log(SampleLog& log, const char* directory) {
    the_log = &log;
    return log.open(directory, GetCurrentProcessId(), nanoseconds());
}

void start_sampling(bool with_stacks) {
    auto* sampler = new Sampler(with_stacks); // it works until the process ends
    the_log->set_period(kPeriod);
    HANDLE thread =
        sampler->can_work() ? CreateThread(nullptr, 0, run_sampler, sampler, 0, nullptr) : nullptr;
    if (thread == nullptr) {
        return the_log->note(SampleLog::kNoTimer);
    }
    SetThreadPriority(thread, THREAD_PRIORITY_TIME_CRITICAL);
    CloseHandle(thread);
}

// The sampler logs a library when it first meets one of its addresses.
void tend_sampling() {}

} // namespace spmi::os
