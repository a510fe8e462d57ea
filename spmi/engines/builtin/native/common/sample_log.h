// What one process knows of its time: samples, and where its code lies. sampling/log.py is the
// other end. It is a mapped file, so it outlives a crash, and a signal handler may add to it.
#pragma once

#include "notes.h"

#include <algorithm>
#include <atomic>
#include <initializer_list>

namespace spmi {

class SampleLog {
public:
    enum class Kind : u16 {
        sample = 1,  // a number of periods, and addresses, the leaf first
        library,     // its start, its end and its path
        compilation, // its end, and its code's address, size and dedup key
    };

    // The bit of a caller that counts only if the frame before it is one of on-stack replacement.
    static constexpr u64 kBehindAReplacement = u64{1} << 62;

    // Why samples are missing.
    enum Gap : u32 { kNoTimer = 1, kSignalInUse = 2, kNoRoom = 4 };

    bool open(const char* directory, u32 process, u64 time) {
        std::snprintf(path_, sizeof path_, "%s/%llu-%u.samples", directory,
                      static_cast<unsigned long long>(time), process);
        if (!map(os::Access::create, kFirstBytes)) {
            return false;
        }
        front().process = process;
        is_open_ = true;
        return true;
    }

    // For the child of a fork, which would write over its parent's records.
    void close() { is_open_ = false; }

    bool is_open() const { return is_open_; }
    void set_period(u64 nanoseconds) { front().period = nanoseconds; }

    // What the process has used since the sampling began, sampled or not.
    void set_cpu_time(u64 nanoseconds) { front().cpu_time = nanoseconds; }

    void note(Gap gap) {
        if (is_open_) {
            front().gaps |= gap;
        }
    }

    void add(Kind kind, u32 thread, u64 time, std::initializer_list<u64> words, Bytes rest = {}) {
        size_t fixed = words.size() * sizeof(u64);
        size_t size = sizeof(Record) + fixed + (rest.size() + 7) / 8 * 8;
        u64 at = used_.fetch_add(size);
        if (!is_open_) {
            return;
        }
        // Early, as other threads go on adding meanwhile. After a failure none tries again.
        if (2 * at > capacity_ && !is_growing_.exchange(true)) {
            is_growing_ = !map(os::Access::update, 2 * capacity_);
        }
        if (at + size > capacity_) {
            return note(kNoRoom);
        }
        auto* record = reinterpret_cast<Record*>(start_ + at);
        // The process can end at any moment. A reader skips zeros, and a record with no kind.
        record->size = static_cast<u16>(size);
        record->thread = thread;
        record->time = time;
        std::memcpy(reinterpret_cast<char*>(record + 1), words.begin(), fixed);
        std::copy(rest.begin(), rest.end(), reinterpret_cast<char*>(record + 1) + fixed);
        record->kind = kind;
    }

private:
    static constexpr size_t kFirstBytes = 256 << 10;

    struct Front {
        u32 process;
        std::atomic<u32> gaps;
        u64 period;
        u64 cpu_time;
    };

    struct Record {
        std::atomic<Kind> kind;
        std::atomic<u16> size;
        u32 thread;
        u64 time;
    };

    Front& front() { return *reinterpret_cast<Front*>(start_.load()); }

    // Earlier views stay, as other threads may be writing through them.
    bool map(os::Access access, u64 size) {
        File file(path_, access);
        void* start = file.is_open() ? os::map(file.handle(), size) : nullptr;
        if (start != nullptr) {
            start_ = static_cast<char*>(start);
            capacity_ = size;
        }
        return start != nullptr;
    }

    char path_[kLongestPath] = {};
    std::atomic<char*> start_{nullptr};
    std::atomic<u64> capacity_{0};
    std::atomic<u64> used_{sizeof(Front)};
    std::atomic<bool> is_open_{false};
    std::atomic<bool> is_growing_{false};
};

} // namespace spmi
