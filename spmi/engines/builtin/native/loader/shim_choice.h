// Whether the shim can record a JIT. Each system's loader asks when the runtime opens one.
#pragma once

#include "common/compile_times.h"
#include "common/notes.h"

namespace spmi {

// A shim's spmi_attach.
using Attach = bool (*)(const char* directory, const char* jit, const CompileTimes* times);

// A JIT tells its GUID only once it is started, and one of another version cannot be started safely
// from here. Its file holds the GUID, whole or as two immediates; the shim then asks to make sure.
inline bool suits_the_shim(const char* jit) {
    const char* digits = os::variable("SPMI_SHIM_GUID");
    unsigned long long halves[2];
    if (digits == nullptr || std::sscanf(digits, "%llx %llx", &halves[0], &halves[1]) != 2) {
        return false;
    }
    constexpr size_t kHalfBytes = sizeof halves[0];
    File file(jit, os::Access::read);
    char block[32 << 10];
    bool has_first = false;
    bool has_second = false;
    for (u64 offset = 0; !(has_first && has_second); offset += sizeof block - kHalfBytes) {
        i64 size = os::read_at(file.handle(), offset, block, sizeof block);
        if (size <= 0) {
            return false;
        }
        Bytes read = bytes_at(block, size);
        has_first |= read.find(bytes_at(&halves[0], kHalfBytes)) != Bytes::npos;
        has_second |= read.find(bytes_at(&halves[1], kHalfBytes)) != Bytes::npos;
    }
    return true;
}

} // namespace spmi
