// Notes what a compilation learns of the data that its program had in memory. Any number in its
// code may then derive from that. listing/values.py is the other end.
#pragma once

#include "recorded_names.h"

#include <map>
#include <set>

namespace spmi {

class RunTimeValues {
public:
    RunTimeValues(RecordedNames& names, const METHOD_INFO& root, u64 jit_flags);

    // After it has been answered.
    template <class Call> void notice(const Call&) {}
    void notice(const jit_info::getMethodInfo& call);
    void notice(const jit_info::getCallInfo& call);
    void notice(const jit_info::getFieldInfo& call);
    void notice(const jit_info::getArrayInitializationData& call);
    void notice(const jit_info::constructStringLiteral& call);
    void notice(const jit_info::emptyStringLiteral& call);
    void notice(const jit_info::getRuntimeTypePointer& call);
    void notice(const jit_info::getStaticFieldContent& call);
    void notice(const jit_info::getObjectContent& call);
    void notice(const jit_info::getStringChar& call);
    void notice(const jit_info::getArrayOrStringLength& call);

    // Those that the program made while it ran, of the method itself and its callees. Here and
    // below, each name ends in a NUL.
    std::string generated_methods();

    bool is_a_reference(u64 field) const { return reference_fields_.count(field) > 0; }

    // The field through which the JIT reached this object, or 0.
    u64 holder_of(u64 object) const;

    // The fields whose content the JIT was told.
    std::string fields_read();

    // For each string or type that a field holds: its name in the code, and the field's.
    std::string held_texts();

private:
    void add_body(const METHOD_INFO& method);
    void read_from(u64 object);
    std::string name_of(u64 field);

    RecordedNames& names_;
    std::set<u64> generated_methods_;
    std::set<u64> reference_fields_;
    std::set<u64> harmless_fields_;
    std::set<u64> source_objects_; // the literals and types that the IL names
    std::map<u64, u64> holders_;   // the field through which each object was reached
    std::set<u64> fields_read_;    // 0 stands for one that is not known
};

} // namespace spmi
