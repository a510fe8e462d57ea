// Notes what a workload's processes take from the file system: the files that they read, the
// native code that they load, the folders that they list and the paths that they look for. The
// driver resumes a payload only if those are unchanged, and compares them between two sides. What
// they make is noted too, as that is no change from outside.
//
// An allocator may open a file while it starts, so this may not allocate or look up a symbol.
#include "loader/linux/reads.h"

#include "common/notes.h"
#include "loader/linux/real.h"

#include <atomic>
#include <cstdarg>
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

using Open = int (*)(const char*, int, ...);
using OpenAt = int (*)(int, const char*, int, ...);
using OpenStream = FILE* (*)(const char*, const char*);
using Stat = int (*)(const char*, void*);

Open next_open;
Open next_open64;
OpenAt next_openat;
OpenAt next_openat64;
OpenStream next_fopen;
OpenStream next_fopen64;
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
    find_next(next_openat, "openat");
    find_next(next_openat64, "openat64");
    find_next(next_fopen, "fopen");
    find_next(next_fopen64, "fopen64");
    find_next(next_access, "access");
    find_next(next_mkdir, "mkdir");
    find_next(next_rename, "rename");
    find_next(next_stat, "stat");
    find_next(next_lstat, "lstat");
    dlerror(); // glibc has those two only since 2.33
    if (const char* given = spmi::recording_directory()) {
        std::snprintf(reads_directory, sizeof reads_directory, "%s", given);
    }
    spmi::note_loaded_libraries();
}

[[gnu::destructor]] void note_last_libraries() {
    spmi::note_loaded_libraries();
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

bool path_of(int folder, char (&path)[spmi::kLongestPath]) {
    if (folder == AT_FDCWD) {
        return getcwd(path, sizeof path) != nullptr;
    }
    char link[32];
    std::snprintf(link, sizeof link, "/proc/self/fd/%d", folder);
    ssize_t size = readlink(link, path, sizeof path - 1);
    path[size > 0 ? size : 0] = 0;
    return size > 0;
}

// By the path that was given, as a link on the way may later lead elsewhere.
[[gnu::noinline]] void note_path(const char* kind, const char* path, int folder = AT_FDCWD) {
    if (!is_watched(path)) {
        return;
    }
    int error = errno;
    char whole[spmi::kLongestPath];
    if (*path != '/' && path_of(folder, whole)) {
        size_t used = std::strlen(whole);
        std::snprintf(whole + used, sizeof whole - used, "/%s", path);
        path = whole;
    }
    if (is_watched(path) && is_first_note(kind, path)) {
        spmi::try_to_leave_note(reads_directory, kind, path);
    }
    errno = error;
}

// `result` is that of a call on `path`, and `kind` is what its success means.
int noted(const char* kind, const char* path, int result, int folder = AT_FDCWD) {
    if (result >= 0) {
        note_path(kind, path, folder);
    } else if (errno == ENOENT || errno == ENOTDIR) {
        note_path("absent", path, folder);
    }
    return result;
}

mode_t mode_of(int flags, va_list rest) {
    bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
    return creates ? va_arg(rest, mode_t) : 0;
}

// `file` is what opening `path` gave.
int noted_open(int folder, const char* path, int flags, int file) {
    struct stat status;
    bool is_regular = file >= 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode);
    int access = flags & O_ACCMODE;
    if (is_regular && access == O_RDONLY) {
        return noted("read", path, file, folder);
    }
    if (is_regular && status.st_size > 0) {
        note_path(access == O_RDWR ? "updated" : "extended", path, folder);
    }
    return noted((flags & O_CREAT) != 0 ? "made" : "found", path, file, folder);
}

int watched_openat(OpenAt next, int folder, const char* path, int flags, mode_t mode) {
    int file =
        next ? next(folder, path, flags, mode) : syscall(SYS_openat, folder, path, flags, mode);
    return noted_open(folder, path, flags, file);
}

int watched_open(Open next, const char* path, int flags, va_list rest) {
    mode_t mode = mode_of(flags, rest);
    if (next == nullptr) {
        return watched_openat(nullptr, AT_FDCWD, path, flags, mode);
    }
    return noted_open(AT_FDCWD, path, flags, next(path, flags, mode));
}

// This one allocates in any case, so it may look up a symbol.
FILE* watched_fopen(OpenStream& next, const char* name, const char* path, const char* mode) {
    if (next == nullptr) {
        find_next(next, name);
    }
    FILE* stream = next(path, mode);
    int access = std::strchr(mode, '+') ? O_RDWR : *mode == 'r' ? O_RDONLY : O_WRONLY;
    int flags = *mode == 'r' ? access : access | O_CREAT;
    noted_open(AT_FDCWD, path, flags, stream ? fileno(stream) : -1);
    return stream;
}

int watched_stat(Stat next, const char* path, void* status, int flags) {
    int result = next ? next(path, status) : syscall(SYS_newfstatat, AT_FDCWD, path, status, flags);
    return noted("found", path, result);
}

int unwatched_access(const char* path, int mode) {
    return next_access ? next_access(path, mode) : faccessat(AT_FDCWD, path, mode, 0);
}

} // namespace

void spmi::note_native(const char* path) {
    int error = errno;
    if (path != nullptr && std::strchr(path, '/') && unwatched_access(path, F_OK) == 0) {
        note_path("native", path);
    }
    errno = error;
}

void spmi::note_loaded_libraries() {
    auto note = [](dl_phdr_info* library, size_t, void*) {
        if (std::strchr(library->dlpi_name, '/') != nullptr) {
            note_path("native", library->dlpi_name);
        }
        return 0;
    };
    dl_iterate_phdr(note, nullptr);
}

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

extern "C" int spmi_openat(int folder, const char* path, int flags, ...) __asm__("openat");
extern "C" int spmi_openat64(int folder, const char* path, int flags, ...) __asm__("openat64");

extern "C" int spmi_openat(int folder, const char* path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int file = watched_openat(next_openat, folder, path, flags, mode_of(flags, rest));
    va_end(rest);
    return file;
}

extern "C" int spmi_openat64(int folder, const char* path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int file = watched_openat(next_openat64, folder, path, flags, mode_of(flags, rest));
    va_end(rest);
    return file;
}

// A program that is built with _FORTIFY_SOURCE calls these where it gives no mode.
#define SPMI_WATCH_FORTIFIED(name, name_at)                                                        \
    extern "C" int spmi_##name(const char*, int) __asm__(#name);                                   \
    extern "C" int spmi_##name_at(int, const char*, int) __asm__(#name_at);                        \
    extern "C" int spmi_##name(const char* path, int flags) {                                      \
        return watched_openat(next_openat, AT_FDCWD, path, flags, 0);                              \
    }                                                                                              \
    extern "C" int spmi_##name_at(int folder, const char* path, int flags) {                       \
        return watched_openat(next_openat, folder, path, flags, 0);                                \
    }

SPMI_WATCH_FORTIFIED(__open_2, __openat_2)
SPMI_WATCH_FORTIFIED(__open64_2, __openat64_2)

extern "C" FILE* spmi_fopen(const char* path, const char* mode) __asm__("fopen");
extern "C" FILE* spmi_fopen64(const char* path, const char* mode) __asm__("fopen64");

extern "C" FILE* spmi_fopen(const char* path, const char* mode) {
    return watched_fopen(next_fopen, "fopen", path, mode);
}

extern "C" FILE* spmi_fopen64(const char* path, const char* mode) {
    return watched_fopen(next_fopen64, "fopen64", path, mode);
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
    return noted("found", path, unwatched_access(path, mode));
}

extern "C" int mkdir(const char* path, mode_t mode) noexcept {
    return noted("made", path, next_mkdir ? next_mkdir(path, mode) : mkdirat(AT_FDCWD, path, mode));
}

extern "C" int rename(const char* from, const char* to) noexcept {
    int result = next_rename ? next_rename(from, to) : renameat(AT_FDCWD, from, AT_FDCWD, to);
    if (result == 0) {
        note_path("updated", from); // its content lives on under a name that the process made
    }
    return noted("made", to, result);
}

// These allocate in any case, so they may look up a symbol.
extern "C" DIR* opendir(const char* path) {
    DIR* folder = spmi::real<opendir>("opendir")(path);
    noted("listed", path, folder ? 0 : -1);
    return folder;
}

extern "C" DIR* fdopendir(int file) {
    DIR* folder = spmi::real<fdopendir>("fdopendir")(file);
    if (folder != nullptr) {
        note_path("listed", ".", file);
    }
    return folder;
}

#pragma GCC visibility pop
