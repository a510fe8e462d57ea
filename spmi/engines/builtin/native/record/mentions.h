// The methods, types and fields that a compilation touched. Afterwards the recorder asks about them
// what this JIT did not ask, but a listing, another JIT or a comparison with another process will.
#pragma once

#include "answer_log.h"
#include "exact_types.h"
#include "literals.h"

#include <vector>

namespace spmi {

class Mentions {
public:
    explicit Mentions(const METHOD_INFO& root) : bodies_{root.ftn}, literals_(root) {}

    // Called once for each new key, with its answer.
    template <class Call> void notice(const Call& call) {
        if constexpr (Call::kNamesClass) {
            named_types_.push_back(call.named_class());
        }
        if constexpr (Call::kCause != Cause::none) {
            call.question([&](Sort sort, u64 handle) { add(sort, handle); });
            call.reply([&](Sort sort, u64 handle) { add(sort, handle); });
        }
    }
    void notice(const jit_info::resolveToken& call);
    void notice(const jit_info::getCallInfo& call);
    void notice(const jit_info::getArgClass& call) { classes_.push_back(call.ret); }
    void notice(const jit_info::getFunctionEntryPoint& call) { add_callee(call.ftn); }
    void notice(const jit_info::getFunctionFixedEntryPoint& call) { add_callee(call.ftn); }
    void notice(const jit_info::getAddressOfPInvokeTarget& call) { exact_types_.notice(call); }
    void notice(const jit_info::getStaticFieldContent& call) { exact_types_.notice(call); }
    void notice(const jit_info::getMethodInfo& call);
    void notice(const jit_info::resolveVirtualMethod& call);
    void notice(const jit_info::getEHinfo& call);
    void notice(const jit_info::embedMethodHandle& call) { add_callee(call.handle); }
    void notice(const jit_info::embedFieldHandle& call) { named_fields_.push_back(call.handle); }
    void notice(const jit_info::embedGenericHandle& call);
    void notice(const jit_info::getFieldInfo& call);
    void notice(const jit_info::getSharedCCtorHelper& call) { with_statics_.push_back(call.cls); }
    void notice(const jit_info::getRuntimeTypePointer& call);
    void notice(const jit_info::getArrayInitializationData& call) {
        named_fields_.push_back(call.field);
    }
    void notice(const jit_info::constructStringLiteral& call) { literals_.notice(call); }
    void notice(const jit_info::getStringLiteral& call) {
        literals_.notice(jit_info::constructStringLiteral{call.module, call.token});
    }
    void notice(const jit_info::getStaticFieldCurrentClass& call) { classes_.push_back(call.ret); }
    void notice(const jit_info::getPgoInstrumentationResults& call);
    void notice(const jit_info::getLazyStringLiteralHelper& call) { literals_.notice(call); }
    void notice(const jit_info::reportInliningDecision& call) { literals_.notice(call); }

    void learn(AnswerLog& log, LiveNames& names);

    const std::vector<u64>& classes() const { return classes_; }

private:
    void add(Sort sort, u64 handle);
    void add_callee(u64 method);
    void learn_exact_types(AnswerLog& log, LiveNames& names);
    void learn_field_types(AnswerLog& log);

    std::vector<u64> bodies_; // the methods whose IL the JIT got
    std::vector<u64> classes_;
    std::vector<u64> methods_;
    std::vector<u64> sampled_methods_;
    std::vector<u64> named_types_;
    std::vector<u64> fields_;
    std::vector<u64> reference_fields_;
    std::vector<u64> named_fields_;
    std::vector<u64> with_statics_;
    std::vector<u64> objects_;
    std::vector<u32> catch_tokens_;
    Literals literals_;
    ExactTypes exact_types_;
};

} // namespace spmi
