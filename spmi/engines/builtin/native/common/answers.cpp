#include "answers.h"

namespace spmi {

void EntryIndex::reset(size_t expected_entries) {
    size_t capacity = 64;
    while (capacity < 2 * expected_entries) {
        capacity *= 2;
    }
    slots_.resize(std::max(capacity, slots_.size()));
    std::memset(slots_.data(), 0, capacity * sizeof(Slot));
    mask_ = capacity - 1;
    used_ = 0;
}

EntryIndex::Slot& EntryIndex::find(Bytes log, Bytes key, u32 hash) {
    for (size_t at = hash & mask_;; at = (at + 1) & mask_) {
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
    if (2 * used_ > mask_ + 1) {
        grow();
    }
}

[[gnu::noinline]] void EntryIndex::grow() {
    std::vector<Slot> old(slots_.begin(), slots_.begin() + mask_ + 1);
    reset(2 * old.size());
    for (const Slot& slot : old) {
        if (slot.empty()) {
            continue;
        }
        size_t at = slot.hash & mask_;
        while (!slots_[at].empty()) {
            at = (at + 1) & mask_;
        }
        slots_[at] = slot;
        used_++;
    }
}

} // namespace spmi
