// The IL that a compilation read, and what its tokens stood for.
#pragma once

#include "answer_sheet.h"
#include "inlining.h"

#include <map>

namespace spmi {

class NamedBodies {
public:
    NamedBodies(AnswerSheet& sheet, RecordedNames& names, const Inlining& inlining,
                const METHOD_INFO& root)
        : sheet_(sheet), names_(names), inlining_(inlining), root_(root.ftn),
          bodies_{{root.ftn, {root}}} {}

    template <class Call> void notice(const Call&) {}
    void notice(const jit_info::getMethodInfo& call);
    void notice(const jit_info::getEHinfo& call);
    void notice(const jit_info::resolveToken& call);

    // How shared generic code finds what this token stands for.
    void add_lookup(const RESOLVED_TOKEN& token, Bytes purpose, const LOOKUP& lookup);

    Name label_of(u64 field);

    // Once it is known which callees were inlined.
    void finish();

private:
    struct Body {
        METHOD_INFO info;
        std::vector<EH_CLAUSE> clauses{};
    };

    // What a token stood for in one generic context.
    struct Referent {
        RESOLVED_TOKEN token;
        std::map<std::string, u64> lookups{}; // what each of its purposes looks for
    };

    void add_body(const Body& body);
    void add_generated_il(const METHOD_INFO& info, bool bears);
    void add_token(const Body& body, const std::string& place, u32 token, bool bears);
    bool bears_on_the_code(u64 method) const;

    AnswerSheet& sheet_;
    RecordedNames& names_;
    const Inlining& inlining_;
    u64 root_;
    std::map<u64, Body> bodies_;
    std::multimap<std::pair<u64, u32>, Referent> referents_; // by module and token
};

} // namespace spmi
