// What a compilation was told of its program's data and profiles.
#pragma once

#include "named_bodies.h"
#include "run_time_values.h"

namespace spmi {

class NamedValues {
public:
    NamedValues(AnswerSheet& sheet, RecordedNames& names, NamedBodies& bodies,
                const RunTimeValues& values)
        : sheet_(sheet), names_(names), bodies_(bodies), values_(values) {}

    template <class Call> void notice(const Call&) {}
    void notice(const jit_info::getStaticFieldContent& call);
    void notice(const jit_info::getStaticFieldCurrentClass& call);
    void notice(const jit_info::getObjectContent& call);
    void notice(const jit_info::getStringChar& call);
    void notice(const jit_info::getArrayOrStringLength& call);
    void notice(const jit_info::getPgoInstrumentationResults& call);

private:
    void add_value(u64 field, const std::string& aspect, Bytes content);

    AnswerSheet& sheet_;
    RecordedNames& names_;
    NamedBodies& bodies_;
    const RunTimeValues& values_;
};

} // namespace spmi
