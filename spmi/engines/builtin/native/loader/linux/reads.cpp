// Notes the files that a workload's processes open to read: assemblies, scripts and data. The
// driver resumes a payload only if those are unchanged.
//
// An allocator may open a file while it starts, so this may not allocate or look up a symbol.
#include "common/notes.h"

#include <atomic>
#include <cstdarg>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace {

using Open = int (*)(const char*, int, ...);

Open next_open;
Open next_open64;
char reads_directory[spmi::kLongestPath - sizeof "/notes"];
std::atomic<spmi::u64> noted_files[4096]; // a server may read one file a million times

[[gnu::constructor]] void prepare_for_reads() {
    next_open = reinterpret_cast<Open>(dlsym(RTLD_NEXT, "open"));
    next_open64 = reinterpret_cast<Open>(dlsym(RTLD_NEXT, "open64"));
    if (const char* given = spmi::recording_directory()) {
        std::snprintf(reads_directory, sizeof reads_directory, "%s", given);
    }
}

bool is_first_read(const struct stat& status, const char* path) {
    spmi::u64 key = status.st_ino;
    for (; *path != 0; path++) {
        key = key * 1099511628211 + static_cast<unsigned char>(*path);
    }
    return noted_files[key % std::size(noted_files)].exchange(key) != key;
}

// By the path that was opened, as a link on the way may later lead elsewhere.
[[gnu::noinline]] void note_read(int file, const char* path) {
    struct stat status;
    bool is_of_the_kernel = !std::strncmp(path, "/proc/", 6) || !std::strncmp(path, "/sys/", 5);
    if (is_of_the_kernel || fstat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
        !is_first_read(status, path)) {
        return;
    }
    char whole[spmi::kLongestPath];
    if (*path != '/' && getcwd(whole, sizeof whole) != nullptr) {
        size_t used = std::strlen(whole);
        std::snprintf(whole + used, sizeof whole - used, "/%s", path);
        path = whole;
    }
    spmi::try_to_leave_note(reads_directory, "read", path);
}

int watched_open(Open next, const char* path, int flags, va_list rest) {
    bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = creates ? va_arg(rest, mode_t) : 0;
    int file = next ? next(path, flags, mode) : openat(AT_FDCWD, path, flags, mode);
    if (file >= 0 && (flags & O_ACCMODE) == O_RDONLY && *reads_directory != 0) {
        int error = errno;
        note_read(file, path);
        errno = error;
    }
    return file;
}

} // namespace

#pragma GCC visibility push(default)

// Under names of their own, as the C library's header may define these functions inline.
extern "C" int spmi_open(const char* path, int flags, ...) __asm__("open");
extern "C" int spmi_open64(const char* path, int flags, ...) __asm__("open64");

extern "C" int spmi_open(const char* path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int file = watched_open(next_open, path, flags, rest);
    va_end(rest);
    return file;
}

extern "C" int spmi_open64(const char* path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int file = watched_open(next_open64, path, flags, rest);
    va_end(rest);
    return file;
}

#pragma GCC visibility pop
