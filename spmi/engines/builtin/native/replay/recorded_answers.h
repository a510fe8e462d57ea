// The answers of one context, given out in the order in which they were recorded.
//
// A JIT mostly asks what the recording one did, so a new key is first compared with the next entry
// of the log. The whole log is indexed only once that fails.
#pragma once

#include "answers.h"
#include "remarks.h"

namespace spmi {

// Small enough to be returned in registers.
struct Found {
    const char* data = nullptr; // null if there is no answer
    u32 size = 0;
    bool threw = false;
    bool varies = false; // the key has more than one answer

    static Found of(const Entry& entry, bool varies = false) {
        return {entry.answer.data(), static_cast<u32>(entry.answer.size()), entry.threw, varies};
    }

    explicit operator bool() const { return data != nullptr; }
    Bytes answer() const { return {data, size}; }
};

class RecordedAnswers {
public:
    // Throws Malformed. `log` must outlive the lookups.
    void load(Bytes log);

    // A key must come with the same hash every time.
    Found next(Bytes key, u32 hash);

    // A key's first answer. This does not count as an ask.
    Found peek(Bytes key);

    const std::vector<Entry>& remarks() const { return remarks_; }

private:
    Found first_ask(Bytes key, EntryIndex::Slot& slot);
    Found varying(Bytes key, EntryIndex::Slot& slot);
    void sort_changes();
    const Entry* latest_change(Bytes key, u32 ask) const;
    EntryIndex::Slot search(Bytes key);

    static constexpr u32 kVaries = 1u << 31; // in a slot's state, beside the count of asks

    Bytes log_;
    size_t expected_ = 0; // the offset of the entry that the recording JIT needed next
    EntryIndex asked_;
    EntryIndex all_;
    bool has_all_ = false;
    std::vector<Entry> changes_; // sorted, as a huge method has thousands
    std::vector<Entry> remarks_;
};

} // namespace spmi
