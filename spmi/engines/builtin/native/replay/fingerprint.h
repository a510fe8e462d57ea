// Tells without a compilation that contexts of two processes give the same code.
//
// A JIT that gets the same answers asks the same questions, so the answers alone decide its code.
// Only their addresses may differ, and each of those counts by when it first came up. What a handle
// stands for is settled by its name, and by the builds and values in the dedup key.
#pragma once

#include "answers.h"
#include "context.h"
#include "interface.h"

#include <vector>

namespace spmi {

class Fingerprint {
public:
    // Zero if the context does not say where its JIT's questions end. Throws Malformed.
    u64 of(const Context& context);

    // The table's `outline` functions tell by these what comes next in an answer.
    bool is_done() const { return in_.done(); }
    void number(size_t size) { out_.append(in_.take(size)); }
    void word() { add_word(in_.get<u64>()); }
    void counted_bytes() { out_.put_counted(in_.get_counted()); }
    void counted_words();
    template <class T> void words();

private:
    struct Address {
        u64 value;
        u32 ordinal;
    };

    void add_answer(const Entry& entry);
    u64 hash_of_name(const Entry& entry);
    void add_word(u64 word);
    Address& place_of(u64 address);

    Reader in_{{}};
    Buffer out_;
    std::vector<Address> addresses_; // a hash table, in which an empty place is all zeros
    u32 address_count_ = 0;
};

template <class T> void Fingerprint::words() {
    u64 present = 0;
    std::memcpy(&present, in_.take(kPresenceBytes<T>).data(), kPresenceBytes<T>);
    out_.put(present);
    for (; present != 0; present &= present - 1) {
        if (T::kPointerWords >> __builtin_ctzll(present) & 1) {
            word();
        } else {
            number(sizeof(u64));
        }
    }
}

} // namespace spmi
