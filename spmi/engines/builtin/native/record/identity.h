// What makes a method the same in another process, where every handle differs.
#pragma once

#include "answer_log.h"
#include "context.h"

#include <vector>

namespace spmi {

class Identity {
public:
    explicit Identity(const METHOD_INFO& method) : method_(method) {}

    // Tokens in generated IL mean nothing by themselves, so its identity needs what they stand for.
    template <class Call> void notice(const Call&) {}
    void notice(const jit_info::resolveToken& call);
    void notice(const jit_info::findSig& call);
    void notice(const jit_info::constructStringLiteral& call);
    void notice(const jit_info::getStringLiteral& call);

    // Sets the name, the assembly and both keys. The context then refers to text in this object.
    void describe(Context& context, const JIT_FLAGS& flags, u64 variant, AnswerLog& log,
                  LiveNames& names);

private:
    void add_type(u64 root, bool is_argument = false);
    bool refer_back(u64 cls);
    void add_definition(u64 cls, bool is_argument);
    void add_instantiation(u64 method);
    void add_signature(SIG_INFO signature);
    void add_generated_il(LiveNames& names);
    void add_literal(u32 token);

    METHOD_INFO method_; // a copy, as the JIT may write to its own
    std::vector<RESOLVED_TOKEN> tokens_;
    std::vector<SIG_INFO> signatures_;
    std::vector<u32> literals_;

    void* runtime_ = nullptr;
    u64 process_ = 0;
    size_t types_added_ = 0;
    std::unordered_map<u64, size_t> type_numbers_;
    std::string name_;
    std::string assembly_;
    Buffer portable_{1024}; // what the method key covers
    Buffer exact_;          // what the dedup key adds
};

} // namespace spmi
