// A file that only saves time. One that is damaged counts as absent, and writing it may fail.
#pragma once

#include "file.h"
#include "hashing.h"
#include "system/process.h"

#include <string>

namespace spmi {

struct Seal {
    u32 size;
    u32 checksum;
};

inline bool read_sealed(const std::string& path, Buffer& content) {
    File file(path.c_str(), os::Access::read);
    Seal seal{};
    char last = 0;
    content.truncate();
    return file.is_open() && file.read_at(0, &seal, sizeof seal) && seal.size > 0 &&
           file.read_at(sizeof seal + seal.size - 1, &last, 1) && // before memory is taken for it
           file.read_at(sizeof seal, content.extend(seal.size), seal.size) &&
           crc32(content.view()) == seal.checksum;
}

inline void write_sealed(const std::string& path, Bytes content) {
    std::string temporary = path + '-' + std::to_string(os::process_id());
    Seal seal{static_cast<u32>(content.size()), crc32(content)};
    bool is_written = false;
    if (sizeof seal + content.size() <= os::largest_file()) {
        File file(temporary.c_str(), os::Access::create);
        is_written =
            file.is_open() && file.write(bytes_at(&seal, sizeof seal)) && file.write(content);
    }
    os::remove(path.c_str()); // on Windows, a damaged one would be in the way
    if (!is_written || !os::rename(temporary.c_str(), path.c_str())) {
        os::remove(temporary.c_str());
    }
}

} // namespace spmi
