// A file that only saves time, and is read in pieces. Writing it may fail, and any piece may turn
// out to be damaged.
//
// It starts with a Shard that describes the table of all others. The table and their bytes follow.
#pragma once

#include "file.h"
#include "hashing.h"
#include "system/process.h"

#include <string>
#include <vector>

namespace spmi {

class ShardedFile {
public:
    explicit ShardedFile(const std::string& path) : file_(path.c_str(), os::Access::read) {
        Shard front{};
        if (!file_.is_open() || !file_.read_at(0, &front, sizeof front) || !read(front, table_)) {
            table_.truncate();
        }
    }

    // Zero if the file is absent or damaged.
    size_t count() const { return table_.size() / sizeof(Shard); }

    bool read(size_t index, Buffer& content) const {
        return read(load<Shard>(table_.view().data() + index * sizeof(Shard)), content);
    }

    // `sizes` divide `content` into its shards.
    static void write(const std::string& path, Bytes content, const std::vector<u32>& sizes) {
        size_t start = (1 + sizes.size()) * sizeof(Shard);
        Buffer table;
        size_t offset = 0;
        for (u32 size : sizes) {
            table.put(describe(start + offset, content.substr(offset, size)));
            offset += size;
        }
        Shard front = describe(sizeof(Shard), table.view());
        std::string temporary = path + '-' + std::to_string(os::process_id());
        bool is_written = false;
        if (start + content.size() <= os::largest_file()) {
            File file(temporary.c_str(), os::Access::create);
            is_written = file.is_open() && file.write(bytes_at(&front, sizeof front)) &&
                         file.write(table.view()) && file.write(content);
        }
        os::remove(path.c_str()); // on Windows, a damaged one would be in the way
        if (!is_written || !os::rename(temporary.c_str(), path.c_str())) {
            os::remove(temporary.c_str());
        }
    }

private:
    struct Shard {
        u32 offset;
        u32 size;
        u32 checksum;
    };

    static Shard describe(size_t offset, Bytes content) {
        return {static_cast<u32>(offset), static_cast<u32>(content.size()), crc32(content)};
    }

    bool read(Shard shard, Buffer& content) const {
        content.truncate();
        char last = 0; // is read before memory is taken for the rest
        return file_.read_at(u64{shard.offset} + shard.size - 1, &last, 1) &&
               file_.read_at(shard.offset, content.extend(shard.size), shard.size) &&
               crc32(content.view()) == shard.checksum;
    }

    File file_;
    Buffer table_;
};

} // namespace spmi
