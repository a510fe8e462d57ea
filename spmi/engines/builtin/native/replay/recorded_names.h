// What the handles of a context stand for, as far as its log tells.
#pragma once

#include "marks.h"
#include "names.h"
#include "printing.h"
#include "recorded_answers.h"

#include <optional>

namespace spmi {

class RecordedNames {
public:
    explicit RecordedNames(RecordedAnswers& answers) : answers_(answers) {}

    // That of a class, a method or a field. Nothing for any other number.
    std::optional<std::string> of(u64 handle);

    // A method's ends before its parameters.
    std::optional<std::string> bare(Sort sort, u64 handle);

    // The class that has this field, or 0.
    u64 owner_of(u64 field);

    // The kind of each parameter or local, and its class or 0, as far as the JIT asked.
    std::vector<std::pair<u32, u64>> types_in(SIG_INFO signature);

    // Whether a number that a field or an object holds is known to lead into memory.
    bool is_address(u64 value);

    // Nothing unless an earlier compilation had marked it.
    std::optional<MarkedMethod> marked(u64 method);

    // In UTF-16.
    std::optional<Bytes> literal(u64 module, u32 token);

    // A hash of what the name of this handle or address leaves out, or 0.
    u32 detail(u64 subject, Remark kind = Remark::detail);

    // Whether the assembly of this method was made while the program ran.
    bool is_emitted(u64 method);

    // That of a string or a type in a static field, in quotes.
    std::optional<std::string> value_of(u64 object);

private:
    friend class Names<RecordedNames>;

    struct Unknown {};

    template <class Call> Call learn(Call call) {
        build_key(call, key_);
        call.clear();
        AnswerReader reader(require(key_.view()));
        call.answer(reader);
        return call;
    }

    template <class Call> Bytes text(u64 handle) {
        return require(build_print_key(Call::kSlot, handle, key_));
    }

    template <class Call> bool is_printed(u64 handle) {
        return static_cast<bool>(answers_.peek(build_print_key(Call::kSlot, handle, key_)));
    }

    bool may_ask_about(u64, const SIG_INFO&, u64) const { return true; }

    bool is_array(u64 handle);
    Bytes require(Bytes key);

    RecordedAnswers& answers_;
    Buffer key_;
    Names<RecordedNames> names_{*this};
};

} // namespace spmi
