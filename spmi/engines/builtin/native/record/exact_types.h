// What a name leaves out. Names call every reference "byref", an enum by its integer type, and a
// shared instantiation "__Canon". Two builds that differ in only that must not compare as equal.
#pragma once

#include "answer_log.h"

#include <vector>

namespace spmi {

class ExactTypes {
public:
    void notice(const jit_info::getCallInfo& call);
    void notice(const jit_info::embedGenericHandle& call);
    void notice(const jit_info::getAddressOfPInvokeTarget& call);
    void notice(const jit_info::getFieldInfo& call);
    void notice(const jit_info::getStaticFieldContent& call);

    // Each of these adds remarks to the log, and can throw.
    void learn_tokens(AnswerLog& log) const;
    void learn_objects(AnswerLog& log, LiveNames& names) const;
    static void learn_method(AnswerLog& log, u64 method, Remark kind);
    static void learn_type(AnswerLog& log, u64 cls);

    const std::vector<u64>& callees() const { return callees_; }
    void add_callee(u64 method) { callees_.push_back(method); }

private:
    struct Token {
        u64 subject; // the handle or address that it led to
        bool is_lookup;
        RESOLVED_TOKEN token;
    };

    void add_lookup(const LOOKUP& lookup, const RESOLVED_TOKEN* token);

    std::vector<Token> tokens_;
    std::vector<u64> callees_;
    std::vector<u64> native_functions_;
    std::vector<u64> reference_fields_;
    std::vector<u64> objects_;
};

} // namespace spmi
