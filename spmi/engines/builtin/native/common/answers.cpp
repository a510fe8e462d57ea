#include "answers.h"

namespace spmi {

void EntryIndex::reset(size_t expected_entries) {
    size_t capacity = 64;
    while (capacity < 2 * expected_entries) {
        capacity *= 2;
    }
    slots_.resize(capacity);
    std::memset(slots_.data(), 0, capacity * sizeof(Slot));
    used_ = 0;
}

EntryIndex::Slot& EntryIndex::find(Bytes log, Bytes key, u32 hash) {
    size_t mask = slots_.size() - 1;
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
        Slot& slot = slots_[at];
        if (slot.empty()) {
            slot.hash = hash;
            return slot;
        }
        if (slot.hash == hash &&
            are_equal(Reader(log.substr(slot.end_mark - 1)).get_counted(), key)) {
            return slot;
        }
    }
}

void EntryIndex::assign(Slot& slot, size_t offset) {
    used_ += slot.empty();
    slot.end_mark = static_cast<u32>(offset + 1);
    if (2 * used_ > slots_.size()) {
        grow();
    }
}

[[gnu::noinline]] void EntryIndex::grow() {
    std::vector<Slot> larger(4 * slots_.size());
    size_t mask = larger.size() - 1;
    for (const Slot& slot : slots_) {
        if (slot.empty()) {
            continue;
        }
        size_t at = slot.hash & mask;
        while (!larger[at].empty()) {
            at = (at + 1) & mask;
        }
        larger[at] = slot;
    }
    slots_.swap(larger);
}

} // namespace spmi
