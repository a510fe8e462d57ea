// Stands between the JIT and the runtime for one compilation. Compilations run concurrently and
// can nest, so all state is here.
#pragma once

#include "identity.h"
#include "mentions.h"
#include "outputs.h"
#include "tiering.h"

namespace spmi {

// What all contexts of a process have in common.
struct Process {
    u64 id = 0;
    std::string options;
    bool tiering_off = false;
};

class Recorder {
public:
    explicit Recorder(const compiler::compileMethod& request);

    // What the JIT is given in place of the runtime's ICorJitInfo.
    u64 jit_info() { return address_of(&jit_info_); }

    // Writes the context of the compilation that has just ended.
    void finish(u32 result, u32 code_size, const Process& process, Buffer& out);

    template <class Call> void handle(Call& call) {
        if constexpr (Call::kKind == Kind::query || Call::kKind == Kind::process_query) {
            if (log_.record(call)) {
                tiering_.notice(call);
                identity_.notice(call);
                mentions_.notice(call);
            }
        } else if constexpr (kPrints<Call>) {
            print_to_fit(call, log_.text<Call>(printed_handle(call)));
        } else {
            if constexpr (Call::kKind == Kind::output) {
                outputs_.log(call);
                tiering_.notice(call);
            }
            call.forward(log_.runtime());
        }
    }

    void handle(jit_info::allocMem& call);
    void handle(jit_info::allocGCInfo& call);
    void handle(jit_info::recordRelocation& call);

private:
    Implementation<Recorder, jit_info::All> jit_info_;
    u32 compile_flags_;
    Buffer method_info_{1024};
    AnswerLog log_;
    Outputs outputs_;
    Tiering tiering_;
    Identity identity_;
    Mentions mentions_;
    u64 method_;
    u32 il_bytes_;
};

} // namespace spmi
