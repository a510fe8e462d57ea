#include "system/files.h"

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

namespace spmi::os {
namespace {

int flags_of(Access access) {
    switch (access) {
    case Access::read:
        return O_RDONLY;
    case Access::append:
        return O_WRONLY | O_APPEND;
    case Access::create_or_append:
        return O_WRONLY | O_APPEND | O_CREAT;
    case Access::create:
        return O_RDWR | O_CREAT | O_EXCL;
    default:
        return O_RDWR;
    }
}

} // namespace

Handle open(const char* path, Access access) {
    int lowest = ::open(path, flags_of(access) | O_CLOEXEC, 0666);
    if (lowest < 0 || lowest > STDERR_FILENO) {
        return lowest;
    }
    // A program that has closed its stdout may go on writing to that number.
    int moved = fcntl(lowest, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    ::close(lowest);
    return moved;
}

void close(Handle file) {
    ::close(file);
}

i64 read_at(Handle file, u64 offset, void* to, size_t size) {
    return pread(file, to, size, static_cast<off_t>(offset));
}

i64 write(Handle file, Bytes bytes) {
    return ::write(file, bytes.data(), bytes.size());
}

bool rename(const char* from, const char* to) {
    return std::rename(from, to) == 0;
}

bool remove(const char* path) {
    return unlink(path) == 0;
}

u64 identity(Handle file) {
    struct stat status{};
    return fstat(file, &status) == 0 ? status.st_ino ^ u64{status.st_dev} << 40 : 0;
}

// The blocks are claimed first, as a store to a page with no block behind it raises SIGBUS.
void* map(Handle file, size_t size) {
    if (size > largest_file() || posix_fallocate(file, 0, size) != 0) {
        return nullptr;
    }
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return start == MAP_FAILED ? nullptr : start;
}

void unmap(void* start, size_t size) {
    munmap(start, size);
}

// A write past it would end the process with SIGXFSZ.
u64 largest_file() {
    rlimit limit{};
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : ~u64{0};
}

bool stderr_ends_in(Bytes suffix) {
    char path[PATH_MAX];
    ssize_t size = readlink("/proc/self/fd/2", path, sizeof path);
    return size >= static_cast<ssize_t>(suffix.size()) &&
           bytes_at(path + size - suffix.size(), suffix.size()) == suffix;
}

const char* variable(const char* name) {
    return std::getenv(name);
}

const char* user() {
    static char text[32];
    std::snprintf(text, sizeof text, "user %u", geteuid());
    return text;
}

} // namespace spmi::os
