// The answers of one context, given out in the order in which they were recorded.
#pragma once

#include "answers.h"

#include <optional>

namespace spmi {

class RecordedAnswers {
public:
    struct Found {
        Entry entry;
        bool varies; // the key has more than one answer
    };

    // Throws Malformed. `log` must outlive the lookups.
    void load(Bytes log);

    std::optional<Found> next(Bytes key);

private:
    struct Change {
        Entry entry;
        u32 first_entry; // the end mark of its key's slot
    };

    static constexpr u32 kVaries = 1u << 31; // in a slot's state, beside the count of asks

    Bytes log_;
    EntryIndex index_;
    std::vector<Change> changes_;
};

} // namespace spmi
