// The inlining marks of a recorded process, and those that one compilation inherits.
//
// With no shadow the runtime keeps the marks as usual, and this only notes which refusals to inline
// were marks. With a shadow the runtime gets none, and each JIT is shown its own.
#pragma once

#include "answer_log.h"
#include "marks.h"

#include <mutex>
#include <unordered_map>

namespace spmi {

class ProcessMarks {
public:
    struct Mark {
        u8 sides = 0;
        MarkedMethod hidden{};
    };

    // Once the runtime has the mark it shows in the attributes, so the first `hidden` stays.
    void add(u64 method, Side side, MarkedMethod hidden) {
        std::lock_guard<std::mutex> guard(lock_);
        marks_.try_emplace(method, Mark{0, hidden}).first->second.sides |= side;
    }

    Mark of(u64 method) {
        std::lock_guard<std::mutex> guard(lock_);
        auto entry = marks_.find(method);
        return entry == marks_.end() ? Mark{} : entry->second;
    }

private:
    std::mutex lock_;
    std::unordered_map<u64, Mark> marks_;
};

class InheritedMarks {
public:
    InheritedMarks(ProcessMarks& process, AnswerLog& log, bool are_withheld)
        : process_(process), log_(log), are_withheld_(are_withheld) {}

    // `own` are the marks that this side has set in this compilation.
    void show(MarkInAnswer answer, Side side, const MethodList& own) {
        bool is_inherited = false;
        if (are_withheld_ || answer.forbids_inlining()) {
            is_inherited = (sides_of(answer.method) & side) != 0;
        }
        if (is_inherited || own.has(answer.method)) {
            answer.show();
        }
    }

private:
    // Other threads add marks meanwhile, so the first look at a method holds for the whole context.
    u8 sides_of(u64 method) {
        auto [entry, is_new] = seen_.try_emplace(method, 0);
        if (is_new) {
            ProcessMarks::Mark mark = process_.of(method);
            entry->second = mark.sides;
            if (mark.sides != 0) {
                log_.remark(Remark::mark_inherited, bytes_at(&mark.sides, 1), method);
                log_.remark(Remark::marked, bytes_at(&mark.hidden, sizeof mark.hidden), method);
            }
        }
        return entry->second;
    }

    ProcessMarks& process_;
    AnswerLog& log_;
    bool are_withheld_;
    std::unordered_map<u64, u8> seen_;
};

} // namespace spmi
