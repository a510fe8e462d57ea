// The methods, types and fields that a compilation touched. Afterwards the recorder asks about them
// what this JIT did not ask, but a listing or another JIT will.
#pragma once

#include "names.h"

#include <vector>

namespace spmi {

class Mentions {
public:
    // Called once for each new key, with its answer.
    template <class Call> void notice(const Call&) {}
    void notice(const jit_info::resolveToken& call);
    void notice(const jit_info::getCallInfo& call);
    void notice(const jit_info::getArgClass& call) { classes_.push_back(call.ret); }
    void notice(const jit_info::getFunctionEntryPoint& call) { methods_.push_back(call.ftn); }
    void notice(const jit_info::getFunctionFixedEntryPoint& call) { methods_.push_back(call.ftn); }
    void notice(const jit_info::getMethodInfo& call) { methods_.push_back(call.ftn); }
    void notice(const jit_info::embedMethodHandle& call) { methods_.push_back(call.handle); }
    void notice(const jit_info::embedClassHandle& call) { named_types_.push_back(call.handle); }
    void notice(const jit_info::embedFieldHandle& call) { named_fields_.push_back(call.handle); }
    void notice(const jit_info::embedGenericHandle& call);
    void notice(const jit_info::getFieldInfo& call);
    void notice(const jit_info::getSharedCCtorHelper& call) { with_statics_.push_back(call.cls); }
    void notice(const jit_info::getRuntimeTypePointer& call) { objects_.push_back(call.ret); }

    void learn(AnswerLog& log, Names& names);

private:
    void learn_field_types(AnswerLog& log);

    std::vector<u64> classes_;
    std::vector<u64> methods_;
    std::vector<u64> named_types_;
    std::vector<u64> fields_;
    std::vector<u64> reference_fields_;
    std::vector<u64> named_fields_;
    std::vector<u64> with_statics_;
    std::vector<u64> objects_;
};

} // namespace spmi
