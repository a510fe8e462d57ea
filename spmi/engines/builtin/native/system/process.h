// The running process, as each operating system's folder beside this header provides it.
#pragma once

#include "types.h"

#include <string>

namespace spmi::os {

u32 process_id();

// Bytes that no other process has. They may be a secret of this one's, so store only a hash.
Bytes random_bytes();

// It stays loaded. Throws std::runtime_error.
void* load_library(const std::string& path);
void* find_export(void* library, const char* name);

// The name under which a library exports this function. Empty if none does.
std::string export_name(u64 address);

struct Mapping {
    u64 start = 0;
    u64 end = 0;
    bool can_hold_an_image = false; // it is not the heap
    std::string path;
};

Mapping mapping_around(u64 address);
bool has_mapped(Bytes file_name);

// Copies memory of this process that may have been unmapped. Sets errno to EFAULT if it was.
bool try_to_read(u64 address, void* to, size_t size);

// On Windows, neither `catch` nor a destructor notices an exception of the runtime or the JIT.
using Work = void (*)(void*);

// Calls `on_throw` if any exception leaves `work`. The exception then goes on.
void watch(Work work, Work on_throw, void* argument);

// False if the JIT threw an error that `catch` could not see. All other exceptions go on.
bool survives(Work work, void* argument);

} // namespace spmi::os
