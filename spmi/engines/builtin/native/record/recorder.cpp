#include "recorder.h"

#include "bodies.h"
#include "error_trap.h"

namespace spmi {

Recorder::Recorder(const compiler::compileMethod& request, Process& process, Journal& journal)
    : jit_info_(*this), process_(process), journal_(journal), method_(request.info->ftn),
      log_(pointer_to<void>(request.jitInfo), method_, journal), tiering_(method_),
      identity_(*request.info), mentions_(*request.info), variant_(method_),
      steady_profile_(process.earlier_profiles, log_.runtime(), *request.info),
      inherited_marks_(process.marks, log_, process.shadow.has_value()) {
    constexpr size_t kEntriesPerIlByte = 4;
    journal.index.reset(std::min<size_t>(256 + kEntriesPerIlByte * request.info->ILCodeSize, 8192));
    // Now, because the JIT gets a writable pointer to it.
    AnswerWriter(method_info_, log_.runtime()).value(*request.info);
    context_.method_info = method_info_.view();
    context_.header.il_bytes = request.info->ILCodeSize;
    context_.placement.compile_flags = request.flags;
    describe_process();
    open_journal();
}

void Recorder::describe_process() {
    Header& header = context_.header;
    std::copy(kInterfaceGuid.begin(), kInterfaceGuid.end(), header.interface_guid);
    header.process = process_.id;
    header.traits = process_.tiering_off ? kTieringOff : 0;
    context_.options = process_.options;

    Supplement& supplement = context_.supplement;
    kPlatform.copy(supplement.platform, sizeof supplement.platform);
    supplement.jit = process_.jit;
    auto elapsed = std::chrono::steady_clock::now() - process_.start;
    supplement.milliseconds = static_cast<u32>(elapsed / std::chrono::milliseconds(1));
    supplement.features = process_.wide ? kWide : 0;
    if (process_.shadow) {
        supplement.features |= kShadowed;
        supplement.shadow_jit = process_.shadow->library().hash();
        context_.shadow_options = process_.shadow->options();
    }
}

// With no more than it takes to say which compilation did not finish.
void Recorder::open_journal() {
    using namespace jit_info;
    void* runtime = log_.runtime();
    constexpr size_t kPartBytes = 256;
    u8 name[2 * kPartBytes];
    size_t size = 0;
    JIT_FLAGS flags{};
    trapped(runtime, [&] {
        getJitFlags{&flags, sizeof flags}.forward(runtime);
        size =
            ask(runtime, printClassName{ask(runtime, getMethodClass{method_}), name, kPartBytes});
        name[size++] = ':';
        size += ask(runtime, printMethodName{method_, name + size, kPartBytes});
    });
    tiering_.notice(getJitFlags{&flags});
    Bytes outermost = bytes_at(name, size).substr(0, bytes_at(name, size).find('.'));
    will_be_discarded_ = process_.discarded.find(outermost) != process_.discarded.end();

    Context opening = context_;
    tiering_.describe(opening.header);
    opening.header.result = kUnfinished;
    opening.header.dedup_key = {process_.id, method_};
    opening.name = bytes_at(name, size);
    Buffer stored{1024};
    opening.write(stored);
    journal_.begin(stored.view());
}

void Recorder::handle(jit_info::setMethodAttribs& call) {
    outputs_.log(call);
    tiering_.notice(call);
    if (sets_mark(call)) {
        marks_set_.add(call.ftn);
        log_.remark(Remark::mark_set, {}, call.ftn);
        hand_down_mark(call.ftn, kRealSide);
    }
    if (process_.shadow || process_.wide || will_be_discarded_) {
        call.attribs &= ~method_attribute::BAD_INLINEE;
    }
    call.forward(log_.runtime());
}

// No replay could confirm a mark whose context is gone, so all that inherited it would be unsure.
void Recorder::hand_down_mark(u64 method, Side side) {
    if (will_be_discarded_) {
        return;
    }
    void* runtime = log_.runtime();
    MarkedMethod hidden{0, ask(runtime, jit_info::getMethodAttribs{method})};
    trapped(runtime, [&] {
        METHOD_INFO info{};
        hidden.il_shape = ask(runtime, jit_info::getMethodInfo{method, &info}) ? shape_of(info) : 0;
    });
    process_.marks.add(method, side, hidden);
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

void Recorder::finish(u32 result, u32 code_size, Buffer& out) {
    describe_outputs(result, code_size);
    tiering_.describe(context_.header);
    if (result == compile_result::OK) {
        log_.remark(Remark::jit_finished, {});
        run_shadows();
    }
    journal_.set_stage(Journal::Stage::idle); // no JIT is to blame from here on
    if (process_.wide && !process_.shadow && !will_be_discarded_) {
        // Not before now, or the wide JIT would be refused just what a bolder change inlines.
        for (u64 method : marks_set_) {
            jit_info::setMethodAttribs{method, method_attribute::BAD_INLINEE}.forward(
                log_.runtime());
        }
    }

    LiveNames names(log_);
    mentions_.learn(log_, names);
    identity_.describe(context_, tiering_.flags(),
                       variant_.digest(log_, names, mentions_.classes()), log_, names);
    context_.answers = log_.bytes();
    context_.write(out);
}

CompiledCode Recorder::code() const {
    CompiledCode code{context_.placement.code_address, context_.header.code_bytes};
    store(code.dedup_key, Hash128{context_.header.dedup_key});
    return code;
}

void Recorder::describe_outputs(u32 result, u32 code_size) {
    Outputs::Digests digests = outputs_.finish(result, code_size);
    context_.header.result = result;
    context_.header.code_bytes = code_size;
    context_.header.digest = digests.all;

    const AllocMemArgs& memory = outputs_.memory();
    context_.placement.code_address = memory.hotCodeBlock;
    context_.placement.data_address = memory.roDataSize > 0 ? memory.roDataBlock : 0;
    if (result == compile_result::OK) {
        Supplement& supplement = context_.supplement;
        // A replay takes all addresses of one callee for the same, which this digest does not.
        supplement.code_digest = has_moved_callee_ ? 0 : digests.code;
        supplement.data_bytes = memory.roDataSize;
        supplement.gc_bytes = static_cast<u32>(outputs_.gc_info_size());
        supplement.features |= memory.flag & alloc_mem_flag::CODE_ALIGN_32 ? kAlignedForLoops : 0;
    }
}

void Recorder::run_shadows() {
    Recording recording{log_, mentions_, inherited_marks_, context_.placement,
                        context_.method_info};
    if (process_.shadow) {
        journal_.set_stage(Journal::Stage::shadow);
        ShadowRun run(recording, kShadowSide);
        run.compile(process_.shadow->library().compiler());
        for (u64 method : run.marks_set()) {
            hand_down_mark(method, kShadowSide);
        }
    }
    if (process_.wide && tiering_.optimizes()) {
        journal_.set_stage(Journal::Stage::wide);
        // Each depth leaves calls in place that the next one inlines, and so asks about them.
        for (u32 depth = 0;; depth++) {
            ShadowRun run(recording, kRealSide, depth);
            run.compile(process_.wide->library().compiler());
            if (!run.was_cut_off()) {
                break;
            }
        }
    }
}

} // namespace spmi
