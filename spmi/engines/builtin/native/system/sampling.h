// Sampling by CPU time, as each operating system's folder beside this header provides it. On Linux
// this needs no C++ runtime.
#pragma once

#include "sample_log.h"

namespace spmi::os {

constexpr size_t kDeepestStack = 512;

// On the clock that EventPipe uses, and perf when it is asked to.
u64 nanoseconds();

u32 thread_id();

// Opens a log for this process alone.
bool open_log(SampleLog& log, const char* directory);

// Of all threads, for as long as the process lives. The log notes it where that is impossible.
void start_sampling(bool with_stacks);

// For a moment at which a thread may do any work. It logs the native libraries that are new.
void tend_sampling();

} // namespace spmi::os
