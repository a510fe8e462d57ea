// Spells names as the JIT does, by asking what its printer asks. The answers go into the log, so
// a replay can print the same names in its disassembly.
#pragma once

#include "answer_log.h"

#include <string>
#include <unordered_map>

namespace spmi {

class Names {
public:
    Names(AnswerLog& log, u64 root) : log_(log), root_(root) {}

    // Each of these can throw an exception of the runtime's.
    const std::string& type(u64 cls);
    std::string field(u64 handle);

    // Class[Arguments]:Method[Arguments](parameters). `name` keeps its start if this throws.
    void method(u64 handle, std::string& name);

private:
    std::string spell_type(u64 cls);
    Bytes type_or_alias(u64 cls);
    void append_parameters(SIG_INFO& signature, bool loaded, std::string& name);

    AnswerLog& log_;
    u64 root_; // the method being compiled, whose parameter types the JIT has loaded
    std::unordered_map<u64, std::string> types_;
};

} // namespace spmi
