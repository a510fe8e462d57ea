// Preloaded, this fills the disk: of the writes to files whose path contains FULL_DISK_AT, the
// first FULL_DISK_AFTER succeed, the next is cut in half, and the rest fail. With
// FULL_DISK_SIGNAL, renames and removals count too, and the process gets that signal instead.
// Either fault makes the folder FULL_DISK_WITNESS, if that is set.
#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

bool is_watched(const char* path) {
    const char* part = std::getenv("FULL_DISK_AT");
    return part && std::strstr(path, part);
}

bool is_watched(int descriptor) {
    char link[64];
    char path[PATH_MAX] = {};
    std::snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && is_watched(path);
}

long beyond_the_limit() {
    static std::atomic<long> steps;
    long beyond = steps++ - std::atol(std::getenv("FULL_DISK_AFTER"));
    const char* witness = std::getenv("FULL_DISK_WITNESS");
    if (witness && beyond == 0) {
        mkdir(witness, 0777);
    }
    return beyond;
}

// False if the disk is to fill instead.
bool step_towards_signal() {
    const char* signal = std::getenv("FULL_DISK_SIGNAL");
    if (signal && beyond_the_limit() == 0) {
        kill(getpid(), std::atoi(signal));
    }
    return signal != nullptr;
}

} // namespace

extern "C" ssize_t write(int descriptor, const void* data, size_t size) {
    if (is_watched(descriptor) && !step_towards_signal()) {
        long beyond = beyond_the_limit();
        if (beyond > 0 || (beyond == 0 && size < 2)) {
            errno = ENOSPC;
            return -1;
        }
        size /= beyond == 0 ? 2 : 1;
    }
    return syscall(SYS_write, descriptor, data, size);
}

extern "C" int rename(const char* from, const char* to) noexcept {
    if (is_watched(to)) {
        step_towards_signal();
    }
    return syscall(SYS_rename, from, to);
}

extern "C" int unlink(const char* path) noexcept {
    if (is_watched(path)) {
        step_towards_signal();
    }
    return syscall(SYS_unlink, path);
}
