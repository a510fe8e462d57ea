// Answers as text that means the same in every process. compare/answers.py is the other end.
#pragma once

#include "recorded_names.h"

#include <set>

namespace spmi {

// An answer that needs an unknown name is left out.
using Name = std::optional<std::string>;

// As in ASCII: between answers, between the parts of one, and between the items of a part.
constexpr char kEndOfAnswer = '\x1e';
constexpr char kEndOfPart = '\x1f';
constexpr char kEndOfItem = '\x1d';

inline std::string text(u64 number) {
    return std::to_string(number);
}

inline std::string hash_of(Bytes bytes) {
    return text(stable_hash(bytes).low);
}

Name joined(const std::vector<Name>& parts);

class AnswerSheet {
public:
    AnswerSheet(RecordedNames& names, u64 root) : names_(names), root_(root) {}

    // The subject and the aspect make the question. `bears` is false if the code may not depend on
    // it.
    void add(Cause cause, const Name& subject, const Name& aspect, const Name& value,
             bool bears = true);

    // Each answer starts with the letter of its Cause, which is a capital unless it bears.
    std::string written() const;

    Name name_of(u64 handle);
    Name owner_of(u64 field);

    // That of the method being compiled is empty, as its partner may have another name.
    Name subject_of(u64 method) { return method == root_ ? "" : name_of(method); }

private:
    RecordedNames& names_;
    u64 root_;
    std::unordered_map<u64, Name> known_names_;
    std::set<std::string> answers_;
};

} // namespace spmi
