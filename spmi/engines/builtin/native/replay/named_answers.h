// What a compilation was told, by name. The JIT is a function of its answers, so where two
// compilations differ, one of their answers does. compare/answers.py is the other end.
#pragma once

#include "inlining.h"
#include "portable.h"
#include "run_time_values.h"

#include <set>
#include <utility>

namespace spmi {

class NamedAnswers {
public:
    NamedAnswers(const Context& context, const METHOD_INFO& root, RecordedNames& names,
                 const Inlining& inlining, const RunTimeValues& values);

    // After it has been answered.
    template <class Call> void notice(const Call& call) {
        if constexpr (Call::kCause != Cause::none) {
            add_from_the_table(call);
        } else if constexpr (Call::kYieldsAddress) {
            bool is_helper = std::is_same_v<Call, jit_info::getHelperFtn>;
            Name callee = is_helper ? "a helper" : name_of(call.subject());
            add(Cause::order, callee, is_helper ? text(call.subject()) : "entry",
                text(call.is_indirect()));
        }
    }

    void notice(const jit_info::getMethodInfo& call);
    void notice(const jit_info::getEHinfo& call);
    void notice(const jit_info::resolveToken& call);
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
    void notice(const jit_info::getStaticFieldContent& call);
    void notice(const jit_info::getStaticFieldCurrentClass& call);
    void notice(const jit_info::getObjectContent& call);
    void notice(const jit_info::getStringChar& call);
    void notice(const jit_info::getArrayOrStringLength& call);
    void notice(const jit_info::getPgoInstrumentationResults& call);
    void notice(const jit_info::getRelocTypeHint& call) { reaches_[call.target] = call.ret; }
    void notice(const jit_info::getJitFlags& call);

    // Each answer is a letter for its Cause, then its subject, an aspect of that, and a value. The
    // method's own subject is empty. A capital letter marks one that may not bear on the code.
    std::string finish(Portable& portable);

private:
    using Name = std::optional<std::string>; // an answer that needs an unknown name is left out

    struct Body {
        METHOD_INFO info;
        std::vector<EH_CLAUSE> clauses{};
    };

    // What a token stood for in one generic context.
    struct Referent {
        RESOLVED_TOKEN token;
        std::map<std::string, u64> lookups{}; // what each of its purposes looks for
    };

    template <class Call> void add_from_the_table(const Call& call) {
        std::vector<Name> question;
        Name reply = "";
        call.question([&](Sort sort, u64 value) {
            if (sort == Sort::field) {
                question.push_back(owner_of(value));
            }
            question.push_back(spelt(sort, value));
        });
        call.reply([&](Sort sort, u64 value) { reply = joined({reply, spelt(sort, value)}); });
        Name subject = std::exchange(question.front(), Call::kName);
        add(Call::kCause, subject, joined(question), reply);
    }

    void add(Cause cause, const Name& subject, const Name& aspect, const Name& value,
             bool bears = true);
    void add_body(const Body& body);
    void add_token(const Body& body, const std::string& place, u32 token, bool bears);
    void add_attributes(u64 method, u32 attributes);
    void add_lookup(const RESOLVED_TOKEN& token, Bytes purpose, const LOOKUP& lookup);
    void add_value(u64 field, const std::string& aspect, Bytes content);

    Name name_of(u64 handle);
    Name subject_of(u64 method) { return method == root_ ? "" : name_of(method); }
    Name owner_of(u64 field);
    Name label_of(u64 field);
    Name spelt(Sort sort, u64 value);
    bool bears_on_the_code(u64 method) const;

    static std::string text(u64 number) { return std::to_string(number); }
    static Name joined(const std::vector<Name>& parts);

    u64 root_;
    bool knows_marks_;
    RecordedNames& names_;
    const Inlining& inlining_;
    const RunTimeValues& values_;
    std::map<u64, Body> bodies_;
    std::multimap<std::pair<u64, u32>, Referent> referents_; // by module and token
    std::map<u64, u16> reaches_;
    std::unordered_map<u64, Name> known_names_;
    std::set<std::string> answers_;
};

} // namespace spmi
