// The answer log of a context, and a table to find its entries by key.
//
// An entry is a counted key, a varint holding (first ask << 1 | threw), and a counted answer.
// The same key can get different answers within one compilation. Each change is one more entry,
// with the number of the ask that first got it.
#pragma once

#include "bytes.h"
#include "hashing.h"

#include <algorithm>
#include <vector>

namespace spmi {

struct Entry {
    Bytes key;
    Bytes answer;
    u32 first_ask = 0;
    bool threw = false;

    static Entry read(Reader& in) {
        Entry entry;
        entry.key = in.get_counted();
        u64 ask = in.get_varint();
        entry.first_ask = static_cast<u32>(ask >> 1);
        entry.threw = (ask & 1) != 0;
        entry.answer = in.get_counted();
        return entry;
    }

    static Entry at(Bytes log, size_t offset) {
        Reader in(log.substr(offset));
        return read(in);
    }

    void write(Buffer& out) const {
        u64 ask = u64{first_ask} << 1 | threw;
        if ((key.size() | ask | answer.size()) >= 0x80) {
            out.put_counted(key);
            out.put_varint(ask);
            out.put_counted(answer);
            return;
        }
        // The usual case, in which each varint is one byte.
        char* at = out.extend(3 + key.size() + answer.size());
        *at++ = static_cast<char>(key.size());
        at = std::copy(key.begin(), key.end(), at);
        *at++ = static_cast<char>(ask);
        *at++ = static_cast<char>(answer.size());
        std::copy(answer.begin(), answer.end(), at);
    }

    bool answers_like(const Entry& other) const {
        return threw == other.threw && are_equal(answer, other.answer);
    }
};

// Maps keys to the offsets of entries in a log. The log may grow and move, so callers pass it in.
class EntryIndex {
public:
    struct Slot {
        u32 hash;
        u32 end_mark; // offset + 1, so that an empty slot is all zeros
        u32 state;    // the owner's: a count of asks, or a mark

        bool empty() const { return end_mark == 0; }
        Entry entry(Bytes log) const { return Entry::at(log, end_mark - 1); }
    };

    explicit EntryIndex(size_t expected_entries = 0) { reset(expected_entries); }

    void reset(size_t expected_entries);
    size_t size() const { return used_; }

    // The slot that holds `key`, or else the empty one that `assign` may put it in. A key
    // must come with the same hash every time.
    Slot& find(Bytes log, Bytes key) { return find(log, key, quick_hash(key)); }
    Slot& find(Bytes log, Bytes key, u32 hash);

    // Fetches the slot of a later `find` meanwhile, as the JIT has evicted it.
    void announce(u32 hash) const { __builtin_prefetch(&slots_[hash & mask_]); }

    // Points `slot` at the entry at `offset`. No slot reference survives this.
    void assign(Slot& slot, size_t offset);

private:
    void grow();

    std::vector<Slot> slots_; // never shrinks; those beyond the mask are not in use
    size_t mask_ = 0;
    size_t used_ = 0;
};

} // namespace spmi
