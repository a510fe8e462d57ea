#include "system/replaying.h"

#include "win32.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <io.h>
#include <shellapi.h>

namespace spmi::os {
namespace {

constexpr UINT kTimedOut = 71; // an exit code, which worker.py knows

std::atomic<u64> deadline; // in the milliseconds of GetTickCount64

DWORD WINAPI watch_the_deadline(void*) {
    for (;; Sleep(250)) {
        if (u64 end = deadline; end != 0 && GetTickCount64() > end) {
            TerminateProcess(GetCurrentProcess(), kTimedOut);
        }
    }
}

LONG WINAPI end_with_its_code(EXCEPTION_POINTERS* crash) {
    TerminateProcess(GetCurrentProcess(), crash->ExceptionRecord->ExceptionCode);
    return EXCEPTION_CONTINUE_SEARCH;
}

} // namespace

// Those that main is given are in the ANSI code page.
std::vector<std::string> arguments(int count, char**) {
    wchar_t** words = CommandLineToArgvW(GetCommandLineW(), &count);
    std::vector<std::string> texts(count);
    std::transform(words, words + count, texts.begin(), narrow);
    LocalFree(words);
    return texts;
}

void crash_quietly() {
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
    SetUnhandledExceptionFilter(end_with_its_code);
}

void yield_to_all() {
    SetPriorityClass(GetCurrentProcess(), IDLE_PRIORITY_CLASS);
}

void set_deadline(unsigned seconds) {
    [[maybe_unused]] static HANDLE watcher =
        CreateThread(nullptr, 0, watch_the_deadline, nullptr, 0, nullptr);
    deadline = seconds > 0 ? GetTickCount64() + u64{1000} * seconds : 0;
}

// The JIT prints through the system's C runtime, which this program shares with it.
Handle take_stdout() {
    int taken = _dup(_fileno(stdout));
    _dup2(_fileno(stderr), _fileno(stdout));
    return static_cast<Handle>(_get_osfhandle(taken));
}

Handle capture_stdout() {
    std::wstring path = filled_by([](wchar_t* to, DWORD size) { return GetTempPathW(size, to); });
    path += L"spmi-listing-" + std::to_wstring(GetCurrentProcessId());
    constexpr DWORD kTemporary = FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE;
    Handle captured = HandleToLong(CreateFileW(path.c_str(), GENERIC_READ | GENERIC_WRITE, 0,
                                               nullptr, CREATE_ALWAYS, kTemporary, nullptr));
    _dup2(_open_osfhandle(captured, 0), _fileno(stdout));
    return captured;
}

bool take_printed(Handle captured, std::string& text) {
    std::fflush(nullptr);
    text.resize(GetFileSize(native(captured), nullptr));
    bool is_taken =
        read_at(captured, 0, text.data(), text.size()) == static_cast<i64>(text.size()) &&
        SetFilePointerEx(native(captured), {}, nullptr, FILE_BEGIN) &&
        SetEndOfFile(native(captured));
    text.erase(std::remove(text.begin(), text.end(), '\r'), text.end());
    return is_taken;
}

// Windows counts a thread's own time in steps of 16 ms, which is longer than most compilations.
u64 thread_nanoseconds() {
    return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

Handle open_counter(bool) {
    errno = ENOSYS;
    return kNoHandle;
}

u64 read_counter(Handle) {
    return 0;
}

} // namespace spmi::os
