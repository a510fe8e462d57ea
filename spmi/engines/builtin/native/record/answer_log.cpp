#include "answer_log.h"

#include "bodies.h"
#include "modules.h"

namespace spmi {

size_t gc_slots(void* runtime, u64 cls) {
    using namespace jit_info;
    bool is_value = ask(runtime, isValueClass{cls});
    size_t size = is_value ? ask(runtime, getClassSize{cls}) : ask(runtime, getHeapClassSize{cls});
    return (size + 7) / 8;
}

// The JIT has loaded the parameter types of the method that it compiles, and of generated ones.
bool AnswerLog::may_ask_about(u64 method, const SIG_INFO& signature, u64 parameter) const {
    bool is_loaded = method == root_ || is_generated(signature.scope);
    return is_loaded || !needs_another_assembly(parameter);
}

[[gnu::flatten]] AnswerLog::Novelty AnswerLog::add(Bytes answer, bool threw) {
    has_thrown_ |= threw;
    auto& slot = index_.find(bytes(), key_.view(), hash_);
    Entry entry{key_.view(), answer, slot.state++, threw};
    if (slot.empty()) {
        append(slot, entry);
        return Novelty::new_key;
    }
    if (slot.entry(bytes()).answers_like(entry)) {
        return Novelty::none;
    }
    predecessors_[static_cast<u32>(bytes().size())] = slot.end_mark - 1;
    append(slot, entry);
    return Novelty::new_answer;
}

[[gnu::flatten]] void AnswerLog::append(EntryIndex::Slot& slot, const Entry& entry) {
    size_t offset = bytes().size();
    journal_.append(entry);
    index_.assign(slot, offset);
}

std::optional<AnswerLog::History> AnswerLog::history_of_key() {
    const auto& slot = index_.find(bytes(), key_.view(), hash_);
    if (slot.empty()) {
        return std::nullopt;
    }
    return History{slot.state, slot.end_mark - 1, slot.entry(bytes()).first_ask > 0};
}

Entry AnswerLog::entry_for(const History& history, u32 ask) const {
    u32 offset = history.latest;
    while (Entry::at(bytes(), offset).first_ask > ask) {
        offset = predecessors_.at(offset);
    }
    return Entry::at(bytes(), offset);
}

} // namespace spmi
