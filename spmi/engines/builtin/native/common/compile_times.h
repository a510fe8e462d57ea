// How the shim tells the loader's sampler when a thread worked for the JIT, and where the code
// went.
#pragma once

#include "types.h"

namespace spmi {

struct CompiledCode {
    u64 address = 0;
    u64 size = 0; // zero if there is none
    u8 dedup_key[16] = {};
};

struct CompileTimes {
    u64 (*now)();
    void (*add)(u64 began, const CompiledCode& code);
};

} // namespace spmi
