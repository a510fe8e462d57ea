#include "answer_log.h"

namespace spmi {

size_t gc_slots(void* runtime, u64 cls) {
    using namespace jit_info;
    bool is_value = ask(runtime, isValueClass{cls});
    size_t size = is_value ? ask(runtime, getClassSize{cls}) : ask(runtime, getHeapClassSize{cls});
    return (size + 7) / 8;
}

bool AnswerLog::add(Bytes answer, bool threw) {
    auto& slot = index_.find(bytes(), key_.view(), hash_);
    Entry entry{key_.view(), answer, slot.state++, threw};
    bool is_new = slot.empty();
    if (is_new || !slot.entry(bytes()).answers_like(entry)) {
        append(slot, entry);
    }
    return is_new;
}

void AnswerLog::append(EntryIndex::Slot& slot, const Entry& entry) {
    size_t offset = log_.size();
    entry.write(log_);
    index_.assign(slot, offset);
}

} // namespace spmi
