// Enters every process of a workload through LD_PRELOAD, and hands the runtime a shim when it opens
// its JIT. No installation is changed, and a JIT of another version is left alone.
#include "loader/linux/reads.h"
#include "loader/linux/signal_stacks.h"
#include "loader/sampler.h"
#include "loader/shim_choice.h"

#include <dlfcn.h>
#include <unistd.h>

namespace {

using namespace spmi;
using Dlopen = void* (*)(const char*, int);

Dlopen real_dlopen() {
    return reinterpret_cast<Dlopen>(dlsym(RTLD_NEXT, "dlopen"));
}

bool names(const char* path, const char* library) {
    const char* slash = path ? std::strrchr(path, '/') : nullptr;
    return slash != nullptr && std::strcmp(slash + 1, library) == 0;
}

// Null where the process is to run with its own JIT.
[[gnu::noinline]] void* open_shim(const char* jit) {
    static bool redirected = false; // the shim's own request for the JIT comes through here too
    const char* directory = recording_directory();
    const char* path = os::variable("SPMI_SHIM_PATH");
    if (redirected || directory == nullptr || path == nullptr || access(jit, R_OK) != 0) {
        return nullptr;
    }
    redirected = true;
    if (!suits_the_shim(jit)) {
        leave_note(directory, "foreign", jit);
        return nullptr;
    }
    void* shim = real_dlopen()(path, RTLD_NOW | RTLD_LOCAL);
    if (shim == nullptr) {
        leave_note(directory, "error", dlerror());
        return nullptr;
    }
    auto attach = reinterpret_cast<Attach>(dlsym(shim, "spmi_attach"));
    return attach(directory, jit, compile_times()) ? shim : nullptr;
}

// A single-file host has the runtime and the JIT linked in, so it never opens one.
[[gnu::constructor]] void notice_single_file_host() {
    const char* directory = recording_directory();
    bool is_single_file = dlsym(RTLD_DEFAULT, "DotNetRuntimeInfo") != nullptr;
    dlerror();
    if (is_single_file && directory != nullptr) {
        leave_note(directory, "single-file", program_invocation_name);
    } else if (is_single_file) {
        enlarge_signal_stacks();
        start_sampler();
    }
}

[[gnu::destructor]] void tend_sampling_at_the_exit() {
    os::tend_sampling();
}

} // namespace

extern "C" [[gnu::visibility("default")]] void* dlopen(const char* path, int flags) noexcept {
    note_loaded_libraries();
    note_native(path);
    os::tend_sampling();
    if (names(path, "libcoreclr.so")) {
        enlarge_signal_stacks();
    }
    if (names(path, "libclrjit.so")) {
        if (void* shim = open_shim(path)) {
            start_sampler();
            return shim;
        }
        if (recording_directory() == nullptr) {
            start_sampler();
        }
    }
    // This must compile to a jump: dlopen searches the RPATH of whoever it returns to.
    return real_dlopen()(path, flags);
}
