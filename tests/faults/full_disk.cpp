// Preloaded, this fills the disk: of the writes to files whose path contains FULL_DISK_AT, the
// first FULL_DISK_AFTER succeed, the next is cut in half, and the rest fail.
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

bool is_watched(int descriptor) {
    const char* part = std::getenv("FULL_DISK_AT");
    char link[64];
    char path[PATH_MAX] = {};
    std::snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return part && readlink(link, path, sizeof path - 1) > 0 && std::strstr(path, part);
}

} // namespace

extern "C" ssize_t write(int descriptor, const void* data, size_t size) {
    static std::atomic<long> writes;
    if (is_watched(descriptor)) {
        long beyond = writes++ - std::atol(std::getenv("FULL_DISK_AFTER"));
        if (beyond > 0 || (beyond == 0 && size < 2)) {
            errno = ENOSPC;
            return -1;
        }
        size /= beyond == 0 ? 2 : 1;
    }
    return syscall(SYS_write, descriptor, data, size);
}
