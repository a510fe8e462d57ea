#include "output_file.h"

#include "context.h"
#include "notes.h"
#include "system/process.h"

#include <chrono>
#include <cinttypes>

namespace spmi {

OutputFile::OutputFile(std::string directory)
    : directory_(std::move(directory)), process_(stable_hash(os::random_bytes()).low) {}

// Names sort by time, so of two equal contexts the earlier process's wins the merge.
std::string OutputFile::new_path() const {
    u64 now = std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
    char name[64];
    std::snprintf(name, sizeof name, "/%020" PRIu64 "-%016" PRIx64 ".mc", now, process_);
    return directory_ + name;
}

// A program may close descriptors that it did not open, and then open files of its own.
bool OutputFile::is_still_open() const {
    return file_ && os::identity(file_->handle()) == identity_;
}

bool OutputFile::open() {
    if (file_) {
        file_->release();
    } else {
        path_ = new_path();
    }
    file_.emplace(path_.c_str(), os::Access::create_or_append);
    if (!file_->is_open()) {
        return false;
    }
    identity_ = os::identity(file_->handle());
    return true;
}

// Nothing is buffered, as the process can end at any moment.
void OutputFile::append(Bytes context) {
    std::lock_guard<std::mutex> guard(lock_);
    if (failed_) {
        return;
    }
    bool fits = context.size() <= std::min<u64>(room_, kMaxContextBytes);
    if (fits && (is_still_open() || open()) && file_->write(context)) {
        room_ -= context.size();
    } else {
        failed_ = true;
        fail(fits ? errno : EFBIG);
    }
}

void OutputFile::fail(int error) {
    report_failed_write(directory_.c_str(), error);
}

} // namespace spmi
