// Keeps the inlining marks of one replay as the runtime would, and notes what the JIT decided.
#pragma once

#include "context.h"
#include "marks.h"
#include "recorded_answers.h"

namespace spmi {

class Inlining {
public:
    struct Refusal {
        u64 callee;
        const char* reason; // a literal of the JIT
    };

    struct Resolution {
        u64 method;
        u64 receiver; // a class
        u64 target;
    };

    // The two arrays that the JIT reports under RichDebugInfo. inline_tree.py reads them.
    struct TreeNode {
        u64 method;
        u32 il_offset; // of its call
        u32 first_child;
        u32 next_sibling;
    };

    struct Mapping {
        u32 native_offset;
        u32 node;
        u32 il_offset;
        u32 kind;
    };

    // The JIT inherits the marks that `side` had when the context was recorded.
    Inlining(const Context& context, const RecordedAnswers& answers, Side side, u64 root);

    template <class Call> void notice(Call& call) {
        if constexpr (kShowsMark<Call>) {
            show(MarkInAnswer(call), std::is_same_v<Call, jit_info::canInline>);
        }
    }
    void notice(jit_info::setMethodAttribs& call);
    void notice(jit_info::reportInliningDecision& call);
    void notice(jit_info::resolveVirtualMethod& call);
    void notice(jit_info::reportRichMappings& call);

    // Notes what the recording JIT was shown, with no compilation. False if the log cannot tell.
    bool recollect(const Context& context);

    // By this compilation so far, or by an earlier one.
    bool is_marked(u64 method) const { return marks_set_.has(method) || inherited_.has(method); }

    const MethodList& marks_set() const { return marks_set_; }
    const MethodList& marks_met() const { return marks_met_; }

    // The callees for which a mark, or the lack of one, could decide. These two can repeat one.
    const std::vector<u64>& candidates() const { return candidates_; }
    const std::vector<u64>& inlined() const { return inlined_; }

    const std::vector<Refusal>& refusals() const { return refusals_; }
    const std::vector<Resolution>& resolutions() const { return resolutions_; }
    const std::vector<TreeNode>& tree() const { return tree_; }
    const std::vector<Mapping>& mappings() const { return mappings_; }

private:
    template <class Call> void recollect(Call call, const Entry& entry);
    void show(MarkInAnswer answer, bool is_about_inlining);

    u64 root_;
    bool were_withheld_;
    MethodList inherited_;
    MethodList marks_set_;
    MethodList marks_met_; // of the inherited ones
    std::vector<u64> candidates_;
    std::vector<u64> inlined_;
    std::vector<Refusal> refusals_;
    std::vector<Resolution> resolutions_;
    std::vector<TreeNode> tree_;
    std::vector<Mapping> mappings_;
};

} // namespace spmi
