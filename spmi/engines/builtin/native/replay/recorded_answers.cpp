#include "recorded_answers.h"

namespace spmi {

void RecordedAnswers::load(Bytes log) {
    constexpr size_t kTypicalEntryBytes = 32;
    log_ = log;
    index_.reset(log.size() / kTypicalEntryBytes);
    changes_.clear();
    for (Reader in(log); !in.done();) {
        size_t offset = log.size() - in.rest().size();
        Entry entry = Entry::read(in);
        auto& slot = index_.find(log, entry.key);
        if (slot.empty()) {
            index_.assign(slot, offset);
        } else {
            slot.state = kVaries;
            changes_.push_back({entry, slot.end_mark});
        }
    }
}

std::optional<RecordedAnswers::Found> RecordedAnswers::next(Bytes key) {
    auto& slot = index_.find(log_, key);
    if (slot.empty()) {
        return std::nullopt;
    }
    Found found{slot.entry(log_), (slot.state & kVaries) != 0};
    if (found.varies) {
        u32 ask = slot.state++ & ~kVaries;
        for (const Change& change : changes_) {
            if (change.first_entry == slot.end_mark && change.entry.first_ask <= ask) {
                found.entry = change.entry;
            }
        }
    }
    return found;
}

} // namespace spmi
