// Samples a .NET process, if the driver asks for that. sampling/samplers.py is the other end.
#pragma once

#include "common/compile_times.h"
#include "system/sampling.h"

namespace spmi {

inline SampleLog sample_log;

inline const char* samples_directory() {
    return os::variable("SPMI_SAMPLES_DIRECTORY");
}

inline void log_compilation(u64 began, const CompiledCode& code) {
    os::tend_sampling();
    sample_log.add(SampleLog::Kind::compilation, os::thread_id(), began,
                   {os::nanoseconds(), code.address, code.size},
                   bytes_at(code.dedup_key, sizeof code.dedup_key));
}

// Null where nobody samples. Another sampler needs the log too, for where the code lies.
inline const CompileTimes* compile_times() {
    static constexpr CompileTimes kTimes{os::nanoseconds, log_compilation};
    return samples_directory() != nullptr ? &kTimes : nullptr;
}

// For when the runtime has opened its JIT, which is before any managed code runs.
inline void start_sampler() {
    const char* directory = samples_directory();
    if (directory == nullptr || sample_log.is_open() || !os::open_log(sample_log, directory)) {
        return;
    }
    os::tend_sampling();
    if (const char* wanted = os::variable("SPMI_SAMPLES")) {
        os::start_sampling(Bytes(wanted) == "stacks");
    }
}

} // namespace spmi
