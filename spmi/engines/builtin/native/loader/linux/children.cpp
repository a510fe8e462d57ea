// Watches how a workload's processes start and end, for what a script would otherwise hide: a .NET
// program that starts without the recorder, and a child that crashed.
//
// The exec functions run after vfork too, so they may not allocate, lock or look up a symbol.
#include "common/notes.h"
#include "loader/linux/reads.h"
#include "loader/linux/real.h"

#include <climits>
#include <csignal>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

using namespace spmi;
using Strings = char* const*;

char directory[PATH_MAX]; // a copy, as `env -i` clears its own environment first

[[gnu::constructor]] void prepare_for_children() {
    if (const char* given = recording_directory()) {
        std::snprintf(directory, sizeof directory, "%s", given);
    }
    real<execve>("execve");
    real<execv>("execv");
    real<execvp>("execvp");
    real<wait4>("wait4");
}

bool is_dotnet(const char* program) {
    const char* slash = std::strrchr(program, '/');
    if (std::strcmp(slash ? slash + 1 : program, "dotnet") == 0) {
        return true;
    }
    char config[PATH_MAX];
    std::snprintf(config, sizeof config, "%s.runtimeconfig.json", program);
    return access(config, F_OK) == 0;
}

bool has_variable(Strings environment, const char* start, const char* part) {
    for (; environment != nullptr && *environment != nullptr; environment++) {
        if (std::strncmp(*environment, start, std::strlen(start)) == 0) {
            return std::strstr(*environment, part) != nullptr;
        }
    }
    return false;
}

void check_start(const char* program, Strings environment) {
    note_native(program);
    bool will_record = has_variable(environment, "LD_PRELOAD=", "libspmi-preload") &&
                       has_variable(environment, "SPMI_RECORDING_DIRECTORY=", "") &&
                       has_variable(environment, "SPMI_SHIM_PATH=", "");
    if (*directory != 0 && !will_record && is_dotnet(program)) {
        leave_note(directory, "cleared", program);
    }
}

pid_t watched_wait(pid_t which, int* status, int options, rusage* usage) {
    int own_status = 0;
    status = status ? status : &own_status;
    pid_t child = real<wait4>("wait4")(which, status, options, usage);
    if (child <= 0 || *directory == 0 || !WIFSIGNALED(*status)) {
        return child;
    }
    int signal = WTERMSIG(*status);
    if (signal != SIGKILL && signal != SIGTERM && signal != SIGPIPE) {
        char text[32];
        std::snprintf(text, sizeof text, "%d %d", child, signal);
        try_to_leave_note(directory, "killed", text);
    }
    return child;
}

} // namespace

#pragma GCC visibility push(default)

extern "C" int execve(const char* program, Strings arguments, Strings environment) noexcept {
    check_start(program, environment);
    return real<execve>("execve")(program, arguments, environment);
}

extern "C" int execv(const char* program, Strings arguments) noexcept {
    check_start(program, environ);
    return real<execv>("execv")(program, arguments);
}

extern "C" int execvp(const char* program, Strings arguments) noexcept {
    check_start(program, environ);
    return real<execvp>("execvp")(program, arguments);
}

extern "C" int posix_spawn(pid_t* child, const char* program,
                           const posix_spawn_file_actions_t* actions,
                           const posix_spawnattr_t* attributes, Strings arguments,
                           Strings environment) {
    check_start(program, environment);
    return real<posix_spawn>("posix_spawn")(child, program, actions, attributes, arguments,
                                            environment);
}

extern "C" pid_t waitpid(pid_t which, int* status, int options) {
    return watched_wait(which, status, options, nullptr);
}

extern "C" pid_t wait3(int* status, int options, rusage* usage) noexcept {
    return watched_wait(-1, status, options, usage);
}

extern "C" pid_t wait4(pid_t which, int* status, int options, rusage* usage) noexcept {
    return watched_wait(which, status, options, usage);
}

#pragma GCC visibility pop
