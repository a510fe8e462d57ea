// An open file, closed on destruction.
#pragma once

#include "system/files.h"

#include <cerrno>

namespace spmi {

class File {
public:
    explicit File(os::Handle handle) : handle_(handle) {}
    File(const char* path, os::Access access) : File(os::open(path, access)) {}
    File(const File&) = delete;
    File& operator=(const File&) = delete;

    ~File() {
        if (is_open()) {
            os::close(handle_);
        }
    }

    bool is_open() const { return handle_ != os::kNoHandle; }
    os::Handle handle() const { return handle_; }

    // Gives the handle up without closing it.
    void release() { handle_ = os::kNoHandle; }

    // False if the file does not have `size` bytes at `offset`.
    bool read_at(u64 offset, void* to, size_t size) const {
        for (size_t done = 0; done < size;) {
            char* rest = static_cast<char*>(to) + done;
            i64 count = os::read_at(handle_, offset + done, rest, size - done);
            if (count > 0) {
                done += count;
            } else if (count == 0 || errno != EINTR) {
                return false;
            }
        }
        return true;
    }

    // False, with errno set, if not everything was written.
    bool write(Bytes bytes) const {
        while (!bytes.empty()) {
            i64 count = os::write(handle_, bytes);
            if (count >= 0) {
                bytes.remove_prefix(count);
            } else if (errno != EINTR) {
                return false;
            }
        }
        return true;
    }

private:
    os::Handle handle_;
};

} // namespace spmi
