// Notes what a workload's processes take from the file system: the files that they read, the
// folders that they list and the paths that they look for. The driver resumes a payload only if
// those are unchanged. What they make is noted too, as that is no change from outside.
//
// An allocator may open a file while it starts, so this may not allocate or look up a symbol.
#include "common/notes.h"

#include <atomic>
#include <cstdarg>
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

using Open = int (*)(const char*, int, ...);
using Stat = int (*)(const char*, void*);

Open next_open;
Open next_open64;
Stat next_stat;
Stat next_lstat;
int (*next_access)(const char*, int);
int (*next_mkdir)(const char*, mode_t);
int (*next_rename)(const char*, const char*);
char reads_directory[spmi::kLongestPath - sizeof "/notes"];
std::atomic<spmi::u64> noted_paths[16384]; // a server may read one file a million times

template <typename Function> void find_next(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
}

[[gnu::constructor]] void prepare_for_reads() {
    find_next(next_open, "open");
    find_next(next_open64, "open64");
    find_next(next_access, "access");
    find_next(next_mkdir, "mkdir");
    find_next(next_rename, "rename");
    find_next(next_stat, "stat");
    find_next(next_lstat, "lstat");
    dlerror(); // glibc has those two only since 2.33
    if (const char* given = spmi::recording_directory()) {
        std::snprintf(reads_directory, sizeof reads_directory, "%s", given);
    }
}

bool is_first_note(const char* kind, const char* path) {
    spmi::u64 key = *kind; // no two kinds start alike
    for (; *path != 0; path++) {
        key = key * 1099511628211 + static_cast<unsigned char>(*path);
    }
    return noted_paths[key % std::size(noted_paths)].exchange(key) != key;
}

bool is_watched(const char* path) {
    auto starts_with = [=](const char* start) {
        return std::strncmp(path, start, std::strlen(start)) == 0;
    };
    return *reads_directory != 0 && *path != 0 && !starts_with("/proc/") && !starts_with("/sys/") &&
           !starts_with(reads_directory);
}

// By the path that was given, as a link on the way may later lead elsewhere.
[[gnu::noinline]] void note_path(const char* kind, const char* path) {
    if (!is_watched(path)) {
        return;
    }
    int error = errno;
    char whole[spmi::kLongestPath];
    if (*path != '/' && getcwd(whole, sizeof whole) != nullptr) {
        size_t used = std::strlen(whole);
        std::snprintf(whole + used, sizeof whole - used, "/%s", path);
        path = whole;
    }
    if (is_first_note(kind, path)) {
        spmi::try_to_leave_note(reads_directory, kind, path);
    }
    errno = error;
}

// `result` is that of a call on `path`, and `kind` is what its success means.
int noted(const char* kind, const char* path, int result) {
    if (result >= 0) {
        note_path(kind, path);
    } else if (errno == ENOENT || errno == ENOTDIR) {
        note_path("absent", path);
    }
    return result;
}

bool is_regular(int file) {
    struct stat status;
    return fstat(file, &status) == 0 && S_ISREG(status.st_mode);
}

int watched_open(Open next, const char* path, int flags, va_list rest) {
    bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = creates ? va_arg(rest, mode_t) : 0;
    int file = next ? next(path, flags, mode) : openat(AT_FDCWD, path, flags, mode);
    if (file >= 0 && (flags & O_ACCMODE) == O_RDONLY && is_regular(file)) {
        return noted("read", path, file);
    }
    return noted(creates ? "made" : "found", path, file);
}

int watched_stat(Stat next, const char* path, void* status, int flags) {
    int result = next ? next(path, status) : syscall(SYS_newfstatat, AT_FDCWD, path, status, flags);
    return noted("found", path, result);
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

// On a 64-bit system the four forms of each do the same. .NET calls those that take a version.
#define SPMI_WATCH_STAT(name, versioned, next, flags)                                              \
    extern "C" int spmi_##name(const char*, void*) __asm__(#name);                                 \
    extern "C" int spmi_versioned_##name(int, const char*, void*) __asm__(#versioned);             \
    extern "C" int spmi_##name(const char* path, void* status) {                                   \
        return watched_stat(next, path, status, flags);                                            \
    }                                                                                              \
    extern "C" int spmi_versioned_##name(int, const char* path, void* status) {                    \
        return watched_stat(next, path, status, flags);                                            \
    }

SPMI_WATCH_STAT(stat, __xstat, next_stat, 0)
SPMI_WATCH_STAT(stat64, __xstat64, next_stat, 0)
SPMI_WATCH_STAT(lstat, __lxstat, next_lstat, AT_SYMLINK_NOFOLLOW)
SPMI_WATCH_STAT(lstat64, __lxstat64, next_lstat, AT_SYMLINK_NOFOLLOW)

extern "C" int access(const char* path, int mode) noexcept {
    int result = next_access ? next_access(path, mode) : faccessat(AT_FDCWD, path, mode, 0);
    return noted("found", path, result);
}

extern "C" int mkdir(const char* path, mode_t mode) noexcept {
    return noted("made", path, next_mkdir ? next_mkdir(path, mode) : mkdirat(AT_FDCWD, path, mode));
}

extern "C" int rename(const char* from, const char* to) noexcept {
    int result = next_rename ? next_rename(from, to) : renameat(AT_FDCWD, from, AT_FDCWD, to);
    return noted("made", to, result);
}

// This one allocates in any case, so it may look up a symbol.
extern "C" DIR* opendir(const char* path) {
    static DIR* (*next)(const char*);
    if (next == nullptr) {
        find_next(next, "opendir");
    }
    DIR* folder = next(path);
    noted("listed", path, folder ? 0 : -1);
    return folder;
}

#pragma GCC visibility pop
