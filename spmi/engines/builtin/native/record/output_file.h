// The file that one process appends its contexts to. No failure here reaches the workload.
#pragma once

#include "file.h"

#include <mutex>
#include <optional>
#include <string>

namespace spmi {

class OutputFile {
public:
    explicit OutputFile(std::string directory);

    // Random, because pids repeat and replay borrows answers within a process.
    u64 process() const { return process_; }

    void append(Bytes context);

    // Tells the driver that contexts are missing.
    void fail(int error);

private:
    std::string new_path() const;
    bool is_still_open() const;
    bool open();

    std::string directory_;
    u64 process_ = 0;
    std::mutex lock_;
    std::string path_;
    std::optional<File> file_;
    u64 identity_ = 0;
    u64 room_ = os::largest_file();
    bool failed_ = false;
};

} // namespace spmi
