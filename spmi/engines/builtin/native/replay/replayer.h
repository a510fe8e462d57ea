// Plays the runtime for one compilation, from a context.
#pragma once

#include "code_memory.h"
#include "inlining.h"
#include "meter.h"
#include "named_answers.h"
#include "outputs.h"
#include "pool.h"
#include "portable.h"
#include "run_time_values.h"

#include <string>
#include <unordered_set>

namespace spmi {

struct Replayed {
    u32 result = 0;
    u32 code_bytes = 0;
    u32 data_bytes = 0;
    u32 gc_bytes = 0;
    Outputs::Digests digests{};
    const char* missed = nullptr; // the call that had no answer
    bool approximate = false;
    std::string assertion;
};

struct ReplayAids {
    Pool* pool; // with none, nothing is borrowed or invented
    Meter& meter;
    const File& loans; // if open, it gets each borrowed entry at once, as the JIT may yet crash
    Side side;         // whose marks to inherit
    bool finds_meanings;
    bool names_answers;
    bool levels_constants;
    bool only_code;
};

class Replayer {
public:
    // Throws Malformed.
    Replayer(const Context& context, const ReplayAids& aids);

    // Throws Malformed. Valgrind counts from here on, so it must keep its name.
    [[gnu::noinline]] Replayed compile(void* jit);

    // These tell more about the compilation afterwards.
    RecordedNames& names() { return names_; }
    Inlining& inlining() { return *inlining_; }
    Portable* portable() { return portable_ ? &*portable_ : nullptr; }
    RunTimeValues* values() { return values_ ? &*values_ : nullptr; }
    NamedAnswers* named_answers() { return named_answers_ ? &*named_answers_ : nullptr; }

    template <class Call> void handle(Call& call) {
        if (meter_.is_counter() && !kCallsBack<Call>) {
            Meter::Span stopped(meter_, false);
            attend(call);
        } else {
            attend(call);
        }
    }

private:
    // Both unwind through the JIT, as the runtime's own exceptions do.
    struct Miss {};
    struct RuntimeException {};

    template <class Call>
    static constexpr bool kCallsBack = std::is_same_v<Call, jit_info::runWithErrorTrap> ||
                                       std::is_same_v<Call, jit_info::runWithSPMIErrorTrap>;

    template <class Call> void attend(Call& call) {
        if (portable_) {
            portable_->prepare(call);
        }
        serve(call);
        inlining_->notice(call);
        if (portable_) {
            values_->notice(call);
            if (named_answers_) {
                named_answers_->notice(call); // as it was recorded, before `portable_` levels it
            }
            portable_->notice(call);
        }
    }

    template <class Call> void serve(Call& call) {
        if constexpr (Call::kKind == Kind::query || Call::kKind == Kind::process_query) {
            answer(call);
        } else if constexpr (Call::kKind == Kind::output) {
            outputs_.log(call);
        } else if constexpr (kPrints<Call>) {
            Found found =
                find(quick_hash(build_print_key(Call::kSlot, printed_handle(call), key_)));
            if (!found) {
                miss(Call::kName);
            }
            print_to_fit(call, found.answer());
        } else {
            static_assert(Call::kKind == Kind::notify, "a special call needs its own overload");
        }
    }

    void serve(jit_info::allocMem& call);
    void serve(jit_info::allocGCInfo& call);
    void serve(jit_info::allocateArray& call) { call.ret = memory_.allocate(call.bytes); }
    void serve(jit_info::LongLifetimeMalloc& call);
    void serve(jit_info::recordRelocation& call) { outputs_.relocated(call); }
    void serve(jit_info::doAssert& call);
    void serve(jit_info::runWithErrorTrap& call);
    void serve(jit_info::runWithSPMIErrorTrap& call);

    template <class Call> void answer(Call& call) {
        if (look_up(call)) {
            return;
        }
        if (pool_ == nullptr || !invent(call)) {
            miss(Call::kName);
        }
        replayed_.approximate |= printing_ == 0;
    }

    template <class Call> bool look_up(Call& call) {
        u32 hash = build_key(call, key_);
        call.clear();
        Found found = find(hash);
        if (!found) {
            return false;
        }
        if (found.threw) {
            throw RuntimeException{};
        }
        AnswerReader reader(found.answer());
        call.answer(reader);
        if constexpr (Call::kYieldsAddress) {
            if (found.varies && call.address() != 0) {
                outputs_.name_address(call.address(), stable_hash(key_.view()).low);
            }
        }
        return true;
    }

    // The answer for `key_`.
    Found find(u32 hash) {
        Found found = answers_.next(key_.view(), hash);
        return found || pool_ == nullptr ? found : borrow(hash);
    }

    template <class Call> bool invent(Call& call) {
        if constexpr (Call::kHasDefault) {
            call.compute();
        } else if constexpr (Call::kYieldsAddress) {
            call.set_address(invented_address(),
                             !std::is_same_v<Call, jit_info::getFunctionFixedEntryPoint>);
        }
        return Call::kHasDefault || Call::kYieldsAddress;
    }

    bool invent(jit_info::getRelocTypeHint& call);
    bool invent(jit_info::getFieldType& call);
    u64 invented_address() const;
    Found borrow(u32 hash);
    [[noreturn]] void miss(const char* call);

    Implementation<Replayer, jit_info::All> jit_info_;
    const Context& context_;
    Pool* pool_;
    Meter& meter_;
    const File& loans_;
    RecordedAnswers answers_;
    RecordedAnswers carried_;                  // what an extracted context had borrowed
    std::unordered_set<std::string> borrowed_; // copies, as the JIT keeps pointers into answers
    RecordedNames names_{answers_};
    METHOD_INFO method_{};
    std::optional<Inlining> inlining_;
    std::optional<Portable> portable_;
    std::optional<RunTimeValues> values_; // there whenever `portable_` is
    std::optional<NamedAnswers> named_answers_;
    CodeMemory memory_;
    Buffer key_;
    Outputs outputs_;
    bool only_code_ = false;
    Replayed replayed_;
    unsigned printing_ = 0; // depth of the traps in which the JIT prints names
};

} // namespace spmi
