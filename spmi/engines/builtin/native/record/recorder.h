// Stands between the JIT and the runtime for one compilation. Compilations run concurrently and
// can nest, so all state is here.
#pragma once

#include "compile_times.h"
#include "identity.h"
#include "outputs.h"
#include "shadow_jit.h"
#include "shadow_run.h"
#include "steady_profile.h"
#include "tiering.h"
#include "variant.h"

#include <chrono>

namespace spmi {

// What all compilations of a process have in common.
struct Process {
    u64 id = 0;
    u64 jit = 0;
    std::string options;
    bool tiering_off = false;
    Options discarded; // the namespaces whose contexts the collection will not keep
    std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
    std::optional<ShadowJit> shadow;
    std::optional<ShadowJit> wide; // the real JIT's twin, with looser limits
    ProcessMarks marks;
    std::optional<EarlierProfiles> earlier_profiles;
};

class Recorder {
public:
    Recorder(const compiler::compileMethod& request, Process& process, Journal& journal);

    // What the JIT is given in place of the runtime's ICorJitInfo.
    u64 jit_info() { return address_of(&jit_info_); }

    bool has_the_runtime_thrown() { return log_.has_thrown(); }

    // Writes the context of the compilation that has just ended.
    void finish(u32 result, u32 code_size, Buffer& out);

    // Once it is finished.
    CompiledCode code() const;

    template <class Call> void handle(Call& call) {
        if constexpr (Call::kKind == Kind::query || Call::kKind == Kind::process_query) {
            ask_the_runtime(call);
        } else if constexpr (kPrints<Call>) {
            print_to_fit(call, log_.text<Call>(printed_handle(call)));
        } else {
            if constexpr (Call::kKind == Kind::output) {
                outputs_.log(call);
            }
            mentions_.notice(call);
            variant_.notice(call);
            call.forward(log_.runtime());
        }
    }

    void handle(jit_info::setMethodAttribs& call);
    void handle(jit_info::allocMem& call);
    void handle(jit_info::allocGCInfo& call);
    void handle(jit_info::recordRelocation& call);

private:
    template <class Call> void ask_the_runtime(Call& call) {
        AnswerLog::Novelty novelty = log_.record(call, [&] { steady_profile_.notice(call); });
        if (novelty == AnswerLog::Novelty::new_key) {
            tiering_.notice(call);
            identity_.notice(call);
            mentions_.notice(call);
        }
        if (novelty != AnswerLog::Novelty::none) {
            variant_.notice(call);
        }
        if constexpr (Call::kYieldsAddress) {
            has_moved_callee_ |= novelty == AnswerLog::Novelty::new_answer;
        }
        if constexpr (kShowsMark<Call>) {
            inherited_marks_.show(MarkInAnswer(call), kRealSide, marks_set_);
        }
    }

    void describe_process();
    void open_journal();
    void describe_outputs(u32 result, u32 code_size);
    void run_shadows();
    void hand_down_mark(u64 method, Side side);

    Implementation<Recorder, jit_info::All> jit_info_;
    Process& process_;
    Journal& journal_;
    u64 method_;
    Context context_;
    Buffer method_info_{1024};
    AnswerLog log_;
    Outputs outputs_;
    Tiering tiering_;
    Identity identity_;
    Mentions mentions_;
    Variant variant_;
    SteadyProfile steady_profile_;
    InheritedMarks inherited_marks_;
    MethodList marks_set_;
    bool has_moved_callee_ = false;
    bool will_be_discarded_ = false;
};

} // namespace spmi
