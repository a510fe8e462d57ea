// Forwards the queries of one compilation to the runtime, and logs the answers.
#pragma once

#include "answers.h"
#include "printing.h"

namespace spmi {

class AnswerLog {
public:
    explicit AnswerLog(void* runtime) : runtime_(runtime) {}

    void* runtime() const { return runtime_; }
    Bytes bytes() const { return log_.view(); }

    // A query of the JIT's. True if its key is new.
    template <class Call> bool record(Call& call) {
        index_.announce(hash_ = build_key(call, key_));
        call.clear();
        ThrowGuard guard{this};
        call.forward(runtime_);
        guard.log = nullptr;
        return add(serialize(call), false);
    }

    // A query of the recorder's own. It never replaces an answer that the JIT got.
    template <class Call> Call learn(Call call) {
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
        Bytes key = build_print_key(Call::kSlot, handle, key_);
        auto& slot = index_.find(bytes(), key);
        if (!slot.empty()) {
            return slot.entry(bytes()).answer;
        }
        u64 required = 256;
        Call call{handle, nullptr, 0, &required};
        while (call.bufferSize < required) {
            answer_.truncate();
            call.bufferSize = required;
            call.buffer = reinterpret_cast<u8*>(answer_.extend(required));
            call.forward(runtime_);
        }
        answer_.truncate(call.ret);
        append(slot, {key, answer_.view()});
        return bytes().substr(log_.size() - call.ret);
    }

private:
    // Logs "it threw" while an exception from the runtime passes through.
    struct ThrowGuard {
        AnswerLog* log;

        ~ThrowGuard() {
            if (log != nullptr) {
                log->add({}, true);
            }
        }
    };

    template <class Call> Bytes serialize(Call& call) {
        answer_.truncate();
        AnswerWriter writer(answer_, runtime_);
        call.answer(writer);
        return answer_.view();
    }

    bool add(Bytes answer, bool threw);
    void append(EntryIndex::Slot& slot, const Entry& entry);

    void* runtime_;
    Buffer log_{32768};
    Buffer key_;
    u32 hash_ = 0;
    Buffer answer_{1024};
    EntryIndex index_{512}; // a slot's state counts the asks of its key
};

} // namespace spmi
