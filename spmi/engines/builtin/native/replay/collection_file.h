// Reads contexts from a collection by their offsets.
#pragma once

#include "context.h"
#include "file.h"

#include <optional>

namespace spmi {

class CollectionFile {
public:
    explicit CollectionFile(const char* path) : file_(path, os::Access::read) {}

    bool is_open() const { return file_.is_open(); }

    // The context refers to `storage`. Throws Malformed.
    Context read(u64 offset, Buffer& storage) const {
        storage.truncate();
        fill(offset, storage, kHeaderOffset);
        fill(offset, storage, framed_size(storage.view()));
        return Context::parse(storage.view());
    }

    // Calls visit(offset, header) for each context, up to the end or the first broken frame.
    template <class Visit> void scan(Visit visit) const {
        char front[kHeaderOffset + sizeof(Header)];
        try {
            for (u64 offset = 0; file_.read_at(offset, front, sizeof front);) {
                size_t size = framed_size(bytes_at(front, sizeof front));
                visit(offset, load<Header>(front + kHeaderOffset));
                offset += size;
            }
        } catch (const Malformed&) {
            // Whoever replays the broken context reports it.
        }
    }

private:
    void fill(u64 offset, Buffer& storage, size_t size) const {
        size_t have = storage.size();
        if (size < have ||
            !file_.read_at(offset + have, storage.extend(size - have), size - have)) {
            throw Malformed{"it is cut short"};
        }
    }

    File file_;
};

} // namespace spmi
