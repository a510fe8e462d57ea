#include "recorded_answers.h"

#include <algorithm>
#include <tuple>

namespace spmi {
namespace {

bool by_key_and_ask(const Entry& left, const Entry& right) {
    return std::tie(left.key, left.first_ask) < std::tie(right.key, right.first_ask);
}

} // namespace

[[gnu::flatten]] void RecordedAnswers::load(Bytes log) {
    log_ = log;
    expected_ = 0;
    has_all_ = false;
    changes_.clear();
    remarks_.clear();
    size_t count = 0;
    for (Reader in(log); !in.done(); count++) {
        if (Entry entry = Entry::read(in); entry.first_ask > 0) {
            changes_.push_back(entry);
        } else if (is_remark(entry.key)) {
            remarks_.push_back(entry);
        }
    }
    if (changes_.size() > 1) {
        sort_changes();
    }
    asked_.reset(count);
}

[[gnu::flatten]] Found RecordedAnswers::next(Bytes key, u32 hash) {
    auto& slot = asked_.find(log_, key, hash);
    if (slot.empty()) {
        return first_ask(key, slot);
    }
    return slot.state == 0 ? Found::of(slot.entry(log_)) : varying(key, slot);
}

Found RecordedAnswers::peek(Bytes key) {
    EntryIndex::Slot slot = search(key);
    return slot.empty() ? Found{} : Found::of(slot.entry(log_));
}

Found RecordedAnswers::first_ask(Bytes key, EntryIndex::Slot& slot) {
    Entry entry;
    size_t offset = expected_;
    Reader in(log_.substr(offset));
    // Changes and remarks are not first asks, so they are stepped over.
    while (!in.done()) {
        entry = Entry::read(in);
        if (entry.first_ask == 0 && !is_remark(entry.key)) {
            break;
        }
        offset = log_.size() - in.rest().size();
    }
    if (entry.first_ask == 0 && entry.key.data() != nullptr && are_equal(entry.key, key)) {
        expected_ = log_.size() - in.rest().size();
    } else if (EntryIndex::Slot found = search(key); !found.empty()) {
        offset = found.end_mark - 1;
        entry = found.entry(log_);
    } else {
        return {};
    }
    bool varies = !changes_.empty() && latest_change(key, UINT32_MAX) != nullptr;
    slot.state = varies ? kVaries + 1 : 0;
    asked_.assign(slot, offset);
    return Found::of(entry, varies);
}

[[gnu::noinline]] Found RecordedAnswers::varying(Bytes key, EntryIndex::Slot& slot) {
    const Entry* change = latest_change(key, slot.state++ & ~kVaries);
    return Found::of(change != nullptr ? *change : slot.entry(log_), true);
}

[[gnu::noinline]] void RecordedAnswers::sort_changes() {
    std::sort(changes_.begin(), changes_.end(), by_key_and_ask);
}

// Null if the key still had its first answer at that ask.
[[gnu::noinline]] const Entry* RecordedAnswers::latest_change(Bytes key, u32 ask) const {
    auto after =
        std::upper_bound(changes_.begin(), changes_.end(), Entry{key, {}, ask}, by_key_and_ask);
    return after != changes_.begin() && after[-1].key == key ? &after[-1] : nullptr;
}

[[gnu::noinline]] EntryIndex::Slot RecordedAnswers::search(Bytes key) {
    constexpr size_t kTypicalEntryBytes = 40;
    if (!has_all_) {
        has_all_ = true;
        all_.reset(log_.size() / kTypicalEntryBytes);
        for (Reader in(log_); !in.done();) {
            size_t offset = log_.size() - in.rest().size();
            if (auto& slot = all_.find(log_, Entry::read(in).key); slot.empty()) {
                all_.assign(slot, offset);
            }
        }
    }
    return all_.find(log_, key);
}

} // namespace spmi
