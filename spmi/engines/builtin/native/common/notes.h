// How a recorded process tells the driver what happened to it. recording.py is the other end.
// The loader uses this too, and on Linux it has no C++ runtime.
#pragma once

#include "file.h"

#include <cstdio>
#include <cstdlib>

namespace spmi {

constexpr int kLongestPath = 4096;

inline const char* recording_directory() {
    return os::variable("SPMI_RECORDING_DIRECTORY");
}

// Appends `kind` and `text`, each with a NUL, in one write, as many processes share the file.
inline bool append_note(const char* path, os::Access access, const char* kind, const char* text) {
    char note[kLongestPath + 64];
    int size = std::snprintf(note, sizeof note, "%.32s%c%.*s", kind, '\0', kLongestPath, text);
    File notes(path, access);
    return notes.is_open() && notes.write(bytes_at(note, size + 1));
}

// A process that runs as another user may reach this file alone.
inline bool leave_public_note(const char* kind, const char* text) {
    const char* path = os::variable("SPMI_RECORDING_PUBLIC_NOTES");
    return path != nullptr && append_note(path, os::Access::append, kind, text);
}

// The driver has made a file called "intact". Renaming or removing it works on a full disk, and
// with no descriptor to spare.
inline void report_failed_write(const char* directory, int error) {
    char intact[kLongestPath];
    char failed[kLongestPath];
    std::snprintf(intact, sizeof intact, "%s/intact", directory);
    std::snprintf(failed, sizeof failed, "%s/failed.%d", directory, error);
    if (os::rename(intact, failed) || os::remove(intact) || errno == ENOENT) {
        return;
    }
    char text[128];
    std::snprintf(text, sizeof text, "%s, as %s", std::strerror(error), os::user());
    // The program may have made standard error its own.
    if (!leave_public_note("denied", text) && os::stderr_ends_in(".stderr.log")) {
        std::fprintf(stderr, "spmi: cannot record this process: %s\n", text);
    }
}

inline bool try_to_leave_note(const char* directory, const char* kind, const char* text) {
    char path[kLongestPath];
    std::snprintf(path, sizeof path, "%s/notes", directory);
    return append_note(path, os::Access::create_or_append, kind, text);
}

inline void leave_note(const char* directory, const char* kind, const char* text) {
    if (!try_to_leave_note(directory, kind, text)) {
        report_failed_write(directory, errno);
    }
}

} // namespace spmi
