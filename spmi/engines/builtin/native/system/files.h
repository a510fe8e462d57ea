// Files, as each operating system's folder beside this header provides them.
//
// Paths are UTF-8. A failure sets errno. On Linux these need no C++ runtime and do not allocate, as
// the preload library calls them between vfork and exec.
#pragma once

#include "types.h"

namespace spmi::os {

// A descriptor, or on Windows a handle, which also fits.
using Handle = int;
constexpr Handle kNoHandle = -1;

enum class Access {
    read,
    append, // each write goes to the end in one piece, whichever process makes it
    create_or_append,
    create, // for reading and writing, like the next; it fails if the file exists
    update,
};

Handle open(const char* path, Access access);
void close(Handle file);

// These two return the number of bytes, or -1.
i64 read_at(Handle file, u64 offset, void* to, size_t size);
i64 write(Handle file, Bytes bytes);

bool rename(const char* from, const char* to);
bool remove(const char* path);

// The same for as long as the handle leads to the same file. Zero if it leads to none.
u64 identity(Handle file);

// Makes the file that long, and maps it. Null if there is no room.
void* map(Handle file, size_t size);
void unmap(void* start, size_t size);

// How long a file of this process may become.
u64 largest_file();

// Whether standard error goes to a file whose name ends so.
bool stderr_ends_in(Bytes suffix);

// An environment variable, or null.
const char* variable(const char* name);

// Such as "user 1000", for a message.
const char* user();

} // namespace spmi::os
