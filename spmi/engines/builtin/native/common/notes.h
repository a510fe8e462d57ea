// How a recorded process tells the driver what happened to it. recording.py is the other end.
// The preload library uses this too, so it needs no C++ runtime.
#pragma once

#include "file.h"

#include <climits>
#include <cstdio>
#include <cstdlib>

namespace spmi {

inline const char* recording_directory() {
    return std::getenv("SPMI_RECORDING_DIRECTORY");
}

// The driver has made a file called "intact". Renaming or removing it works on a full disk, and
// with no descriptor to spare.
inline void report_failed_write(const char* directory, int error) {
    char intact[PATH_MAX];
    char failed[PATH_MAX];
    std::snprintf(intact, sizeof intact, "%s/intact", directory);
    std::snprintf(failed, sizeof failed, "%s/failed.%d", directory, error);
    if (std::rename(intact, failed) != 0 && ::unlink(intact) != 0 && errno != ENOENT) {
        dprintf(STDERR_FILENO, "spmi: cannot record this process: %s\n", std::strerror(error));
    }
}

// Appends `kind` and `text`, each with a NUL, in one write, as many processes share the file.
inline void leave_note(const char* directory, const char* kind, const char* text) {
    char path[PATH_MAX];
    char note[PATH_MAX + 64];
    std::snprintf(path, sizeof path, "%s/notes", directory);
    int size = std::snprintf(note, sizeof note, "%.32s%c%.*s", kind, '\0', PATH_MAX, text);
    File notes(path, O_WRONLY | O_APPEND | O_CREAT);
    if (!notes.is_open() || !notes.write(bytes_at(note, size + 1))) {
        report_failed_write(directory, errno);
    }
}

} // namespace spmi
