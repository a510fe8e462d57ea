#include "recorder.h"

namespace spmi {

Recorder::Recorder(const compiler::compileMethod& request)
    : jit_info_(*this), compile_flags_(request.flags), log_(pointer_to<void>(request.jitInfo)),
      tiering_(request.info->ftn), identity_(*request.info), method_(request.info->ftn),
      il_bytes_(request.info->ILCodeSize) {
    // Now, because the JIT gets a writable pointer to it.
    AnswerWriter(method_info_, log_.runtime()).value(*request.info);
}

void Recorder::handle(jit_info::allocMem& call) {
    call.forward(log_.runtime());
    outputs_.allocated(*call.args);
}

void Recorder::handle(jit_info::allocGCInfo& call) {
    call.forward(log_.runtime());
    outputs_.allocated_gc_info(call.ret, call.size);
}

void Recorder::handle(jit_info::recordRelocation& call) {
    outputs_.relocated(call);
    call.forward(log_.runtime());
}

void Recorder::finish(u32 result, u32 code_size, const Process& process, Buffer& out) {
    Context context;
    Header& header = context.header;
    std::copy(kInterfaceGuid.begin(), kInterfaceGuid.end(), header.interface_guid);
    header.process = process.id;
    header.traits = process.tiering_off ? kTieringOff : 0;
    header.result = result;
    header.il_bytes = il_bytes_;
    header.code_bytes = code_size;
    header.digest = outputs_.finish(result, code_size).all;
    tiering_.describe(header);
    context.options = process.options;

    Names names(log_, method_);
    identity_.describe(context, tiering_.flags(), log_, names);
    mentions_.learn(log_, names);

    const AllocMemArgs& memory = outputs_.memory();
    u64 data_address = memory.roDataSize > 0 ? memory.roDataBlock : 0;
    context.placement = {compile_flags_, memory.hotCodeBlock, data_address};
    context.method_info = method_info_.view();
    context.answers = log_.bytes();
    context.write(out);
}

} // namespace spmi
