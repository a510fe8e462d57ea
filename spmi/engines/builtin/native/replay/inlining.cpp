#include "inlining.h"

namespace spmi {

Inlining::Inlining(const Context& context, const RecordedAnswers& answers, Side side, u64 root)
    : root_(root), were_withheld_((context.supplement.features & kShadowed) != 0) {
    for (const Entry& remark : answers.remarks()) {
        Reader key(remark.key);
        if (key.get<Remark>() == Remark::mark_inherited &&
            (Reader(remark.answer).get<u8>() & side)) {
            inherited_.add(key.get<u64>());
        }
    }
}

void Inlining::notice(jit_info::setMethodAttribs& call) {
    if (sets_mark(call)) {
        marks_set_.add(call.ftn);
    }
}

void Inlining::notice(jit_info::reportInliningDecision& call) {
    if (call.result == inline_result::PASS) {
        inlined_.push_back(call.inlinee);
    } else if (call.result == inline_result::FAIL || call.result == inline_result::NEVER) {
        refusals_.push_back({call.inlinee, call.reason != nullptr ? call.reason : ""});
    }
}

void Inlining::notice(jit_info::resolveVirtualMethod& call) {
    if (call.ret) {
        const DEVIRTUALIZATION_INFO& info = *call.info;
        resolutions_.push_back({info.virtualMethod, info.objClass, info.devirtualizedMethod});
    }
}

void Inlining::notice(jit_info::reportRichMappings& call) {
    const auto* nodes = pointer_to<TreeNode>(call.inlineTreeNodes);
    const auto* mappings = pointer_to<Mapping>(call.mappings);
    tree_.assign(nodes, nodes + call.numNodes);
    mappings_.assign(mappings, mappings + call.numMappings);
}

template <class Call> void Inlining::recollect(Call call, const Entry& entry) {
    call.clear();
    AnswerReader reader(entry.answer);
    call.answer(reader);
    notice(call);
}

bool Inlining::recollect(const Context& context) {
    using namespace jit_info;
    for (Reader in(context.answers); !in.done();) {
        Entry entry = Entry::read(in);
        Reader key(entry.key);
        u8 slot = key.get<u8>();
        if (slot == static_cast<u8>(Remark::jit_finished)) {
            return true;
        }
        if (entry.threw) {
            continue;
        }
        if (slot == static_cast<u8>(Remark::mark_set)) {
            marks_set_.add(key.get<u64>());
        } else if (slot == getMethodAttribs::kSlot) {
            recollect(getMethodAttribs{key.get<u64>()}, entry);
        } else if (slot == canInline::kSlot) {
            recollect(canInline{key.get<u64>(), key.get<u64>()}, entry);
        } else if (slot == getCallInfo::kSlot) {
            CALL_INFO result{};
            recollect(getCallInfo{nullptr, nullptr, 0, 0, &result}, entry);
        }
    }
    return (context.supplement.features & (kShadowed | kWide)) == 0;
}

void Inlining::show(MarkInAnswer answer, bool is_about_inlining) {
    u64 method = answer.method;
    if (marks_set_.has(method) || (were_withheld_ && inherited_.has(method))) {
        answer.show();
    }
    // Every JIT asks for the attributes of the method that it compiles.
    if (is_about_inlining || (answer.forbids_inlining() && method != root_)) {
        candidates_.push_back(method);
        if (inherited_.has(method)) {
            marks_met_.add(method);
        }
    }
}

} // namespace spmi
