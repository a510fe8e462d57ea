// What a compilation was told, by name. The JIT is a function of its answers, so where two
// compilations differ, one of their answers does.
#pragma once

#include "named_values.h"
#include "portable.h"

#include <utility>

namespace spmi {

class NamedAnswers {
public:
    NamedAnswers(const Context& context, const METHOD_INFO& root, RecordedNames& names,
                 const Inlining& inlining, const RunTimeValues& values);

    // After it has been answered.
    template <class Call> void notice(const Call& call) {
        bodies_.notice(call);
        values_.notice(call);
        if constexpr (Call::kCause != Cause::none) {
            add_from_the_table(call);
        } else if constexpr (Call::kYieldsAddress) {
            bool is_helper = std::is_same_v<Call, jit_info::getHelperFtn>;
            Name callee = is_helper ? "a helper" : sheet_.name_of(call.subject());
            sheet_.add(Cause::order, callee, is_helper ? text(call.subject()) : "entry",
                       text(call.is_indirect()));
        }
    }

    void notice(const jit_info::getMethodAttribs& call) { add_attributes(call.ftn, call.ret); }
    void notice(const jit_info::getCallInfo& call);
    void notice(const jit_info::resolveVirtualMethod& call);
    void notice(const jit_info::embedGenericHandle& call);
    void notice(const jit_info::getCastingHelper& call);
    void notice(const jit_info::getAddressOfPInvokeTarget& call);
    void notice(const jit_info::pInvokeMarshalingRequired& call);
    void notice(const jit_info::getUnmanagedCallConv& call);
    void notice(const jit_info::getFieldInfo& call);
    void notice(const jit_info::getTypeLayout& call);
    void notice(const jit_info::initClass& call);
    void notice(const jit_info::getRelocTypeHint& call) { reaches_[call.target] = call.ret; }
    void notice(const jit_info::getJitFlags& call);

    // As AnswerSheet writes them.
    std::string finish(Portable& portable);

private:
    template <class Call> void add_from_the_table(const Call& call) {
        std::vector<Name> question;
        Name reply = "";
        call.question([&](Sort sort, u64 value) {
            if (sort == Sort::field) {
                question.push_back(sheet_.owner_of(value));
            }
            question.push_back(spelt(sort, value));
        });
        call.reply([&](Sort sort, u64 value) { reply = joined({reply, spelt(sort, value)}); });
        Name subject = std::exchange(question.front(), Call::kName);
        sheet_.add(Call::kCause, subject, joined(question), reply);
    }

    void add_attributes(u64 method, u32 attributes);
    Name spelt(Sort sort, u64 value);

    u64 root_;
    bool knows_marks_;
    RecordedNames& names_;
    const Inlining& inlining_;
    AnswerSheet sheet_;
    NamedBodies bodies_;
    NamedValues values_;
    std::map<u64, u16> reaches_; // whether each address is near the code
};

} // namespace spmi
