// Forwards the queries of one compilation to the runtime, and logs the answers.
#pragma once

#include "journal.h"
#include "names.h"
#include "questions.h"
#include "remarks.h"

#include <optional>

namespace spmi {

class AnswerLog {
public:
    enum class Novelty { none, new_key, new_answer };

    // What the log holds for one key.
    struct History {
        u32 asks;
        u32 latest; // the offset of its last entry
        bool varies;
    };

    AnswerLog(void* runtime, u64 root, Journal& journal)
        : runtime_(runtime), root_(root), journal_(journal), index_(journal.index) {}

    void* runtime() const { return runtime_; }
    Bytes bytes() const { return journal_.log(); }

    // A query of a JIT's.
    template <class Call> Novelty record(Call& call) {
        return record(call, [] {});
    }

    // `amend` may change the runtime's answer, and may not touch the log.
    template <class Call, class Amend> Novelty record(Call& call, Amend amend) {
        settle();
        index_.announce(hash_ = build_key(call, key_));
        call.clear();
        is_awaiting_answer_ = true;
        call.forward(runtime_);
        is_awaiting_answer_ = false;
        amend();
        return add(serialize(call), false);
    }

    // A query of the recorder's own. It never replaces an answer that the JIT got.
    template <class Call> Call learn(Call call) {
        settle();
        index_.announce(hash_ = build_key(call, key_));
        call.clear();
        call.forward(runtime_);
        if (auto& slot = index_.find(bytes(), key_.view(), hash_); slot.empty()) {
            append(slot, {key_.view(), serialize(call)});
        }
        return call;
    }

    // The whole text of a print call, valid until the log next grows.
    template <class Call> Bytes text(u64 handle) {
        settle();
        Bytes key = build_print_key(Call::kSlot, handle, key_);
        auto& slot = index_.find(bytes(), key);
        if (!slot.empty()) {
            return slot.entry(bytes()).answer;
        }
        size_t size = print_whole<Call>(runtime_, handle, answer_).size();
        append(slot, {key, answer_.view()});
        return bytes().substr(bytes().size() - size);
    }

    // The same if it is in the log, and otherwise empty.
    template <class Call> Bytes printed(u64 handle) {
        auto& slot = index_.find(bytes(), build_print_key(Call::kSlot, handle, key_));
        return slot.empty() ? Bytes() : slot.entry(bytes()).answer;
    }

    bool may_ask_about(u64 method, const SIG_INFO& signature, u64 parameter) const;

    // The first one about these subjects stays.
    template <class... Subjects> void remark(Remark kind, Bytes text, Subjects... subjects) {
        settle();
        Bytes key = build_remark_key(key_, kind, subjects...);
        if (auto& slot = index_.find(bytes(), key); slot.empty()) {
            append(slot, {key, text});
        }
    }

    // These three serve a shadow. The last two are about the key that `history` looked for.
    template <class Call> std::optional<History> history(Call& call) {
        settle();
        hash_ = build_key(call, key_);
        return history_of_key();
    }
    Bytes key() const { return key_.view(); }
    template <class Call> void add_invented(Call& call) { add(serialize(call), false); }

    // The entry that a replay would give to this ask, counting from 0.
    Entry entry_for(const History& history, u32 ask) const;

    bool has_thrown() {
        settle();
        return has_thrown_;
    }

private:
    // A query that never came back has thrown. On Windows no destructor sees that happen.
    void settle() {
        if (is_awaiting_answer_) {
            is_awaiting_answer_ = false;
            add({}, true);
        }
    }

    template <class Call> Bytes serialize(Call& call) {
        answer_.truncate();
        AnswerWriter writer(answer_, runtime_);
        call.answer(writer);
        return answer_.view();
    }

    Novelty add(Bytes answer, bool threw);
    void append(EntryIndex::Slot& slot, const Entry& entry);
    std::optional<History> history_of_key();

    void* runtime_;
    u64 root_; // the method being compiled
    Journal& journal_;
    Buffer key_;
    u32 hash_ = 0;
    Buffer answer_{1024};
    EntryIndex& index_;                         // a slot's state counts the asks of its key
    std::unordered_map<u32, u32> predecessors_; // of the entries that change an answer, by offset
    bool is_awaiting_answer_ = false;
    bool has_thrown_ = false;
};

using LiveNames = Names<AnswerLog>;

} // namespace spmi
