// The compilation in progress, in a mapped file. If the JIT takes the process down or never
// returns, spmi makes a context of it. recording.py is the other end.
#pragma once

#include "answers.h"

#include <mutex>
#include <string>
#include <vector>

namespace spmi {

// Grows in a file where it can, and else in plain memory.
class MappedFile final : public Buffer::Memory {
public:
    explicit MappedFile(std::string path) : path_(std::move(path)) {}

    void* resize(size_t capacity) override;

private:
    void* map_file(size_t capacity) const;

    std::string path_; // empty once the file has been given up
    void* start_ = nullptr;
    size_t capacity_ = 0;
};

// Holds its Front, a context with no answers, and then the answer log.
class Journal {
public:
    enum class Stage : u32 { idle, real, shadow, wide };

    explicit Journal(std::string path) : file_(std::move(path)) {}

    void begin(Bytes opening);
    void set_stage(Stage stage) { front().stage = stage; }

    // The journal's next compilation reuses these, as they are large and still in the cache.
    EntryIndex index;
    Buffer finished_context;

    Bytes log() const { return buffer_.view().substr(log_start_); }

    void append(const Entry& entry) {
        entry.write(buffer_);
        front().size = static_cast<u32>(buffer_.size());
    }

private:
    struct Front {
        Stage stage;
        u32 size; // of all that is valid
    };

    Front& front() { return *reinterpret_cast<Front*>(buffer_.data()); }

    MappedFile file_;
    Buffer buffer_{128 << 10, &file_};
    size_t log_start_ = 0;
};

// Compilations run concurrently and can nest, so there is one journal for each that is under way.
class Journals {
public:
    explicit Journals(std::string path_prefix) : path_prefix_(std::move(path_prefix)) {}

    class Lease {
    public:
        explicit Lease(Journals& owner) : journal(owner.take()), owner_(owner) {}
        Lease(const Lease&) = delete;
        ~Lease() {
            if (!is_abandoned_) {
                owner_.give_back(journal);
            }
        }

        // The journal stays as it is, for spmi to find.
        void abandon() { is_abandoned_ = true; }

        Journal& journal;

    private:
        Journals& owner_;
        bool is_abandoned_ = false;
    };

private:
    Journal& take();
    void give_back(Journal& journal);

    std::string path_prefix_;
    std::mutex lock_;
    std::vector<Journal*> idle_; // never destroyed, as other threads compile until the exit
    unsigned made_ = 0;
    u32 pid_ = 0;
};

} // namespace spmi
