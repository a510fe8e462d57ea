#include "journal.h"

#include "file.h"
#include "system/process.h"

#include <algorithm>

namespace spmi {

void* MappedFile::resize(size_t capacity) {
    if (path_.empty()) {
        void* start = std::realloc(start_, capacity);
        start_ = start != nullptr ? start : start_;
        return start;
    }
    void* mapped = map_file(capacity);
    void* start = mapped != nullptr ? mapped : std::malloc(capacity);
    if (start == nullptr) {
        return nullptr;
    }
    if (mapped == nullptr) {
        std::copy_n(static_cast<char*>(start_), capacity_, static_cast<char*>(start));
    }
    if (start_ != nullptr) {
        os::unmap(start_, capacity_);
    }
    if (mapped == nullptr) {
        os::remove(path_.c_str());
        path_.clear();
    }
    start_ = start;
    capacity_ = capacity;
    return start;
}

void* MappedFile::map_file(size_t capacity) const {
    File file(path_.c_str(), start_ == nullptr ? os::Access::create : os::Access::update);
    return file.is_open() ? os::map(file.handle(), capacity) : nullptr;
}

void Journal::begin(Bytes opening) {
    buffer_.truncate(sizeof(Front));
    buffer_.append(opening);
    log_start_ = buffer_.size();
    front() = {Stage::real, static_cast<u32>(log_start_)};
}

Journal& Journals::take() {
    std::lock_guard<std::mutex> guard(lock_);
    if (u32 pid = os::process_id();
        pid != pid_) { // after a fork, the idle ones are still the parent's
        pid_ = pid;
        idle_.clear();
    }
    if (idle_.empty()) {
        idle_.reserve(++made_); // so that giving one back cannot fail
        std::string name = std::to_string(made_) + '-' + std::to_string(pid_) + ".journal";
        return *new Journal(path_prefix_ + name);
    }
    Journal& journal = *idle_.back();
    idle_.pop_back();
    return journal;
}

void Journals::give_back(Journal& journal) {
    journal.set_stage(Journal::Stage::idle);
    std::lock_guard<std::mutex> guard(lock_);
    idle_.push_back(&journal);
}

} // namespace spmi
