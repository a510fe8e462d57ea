#include "replayer.h"

#include "system/process.h"

namespace spmi {

using namespace jit_info;

Replayer::Replayer(const Context& context, const ReplayAids& aids)
    : jit_info_(*this), context_(context), pool_(aids.pool), meter_(aids.meter), loans_(aids.loans),
      memory_(context.placement) {
    answers_.load(context.answers);
    carried_.load(context.borrowed);
    AnswerReader(context.method_info).value(method_);
    inlining_.emplace(context, answers_, aids.side, method_.ftn);
    only_code_ = aids.only_code;
    if (aids.finds_meanings) {
        values_.emplace(names_, method_, u64{context.header.jit_flags});
        if (aids.names_answers) {
            named_answers_.emplace(context, method_, names_, *inlining_, *values_);
        }
        portable_.emplace(names_, method_, aids.levels_constants);
    }
}

Replayed Replayer::compile(void* jit) {
    u64 entry = 0;
    u32 code_size = 0;
    try {
        Meter::Span running(meter_, true);
        u32 flags = context_.placement.compile_flags;
        replayed_.result = ask(jit, compiler::compileMethod{address_of(&jit_info_), &method_, flags,
                                                            &entry, &code_size});
    } catch (const RuntimeException&) {
        replayed_.result = kRuntimeThrew;
    } catch (const Miss&) {
        return replayed_;
    }
    if (replayed_.result == compile_result::OK) {
        replayed_.code_bytes = code_size;
        replayed_.data_bytes = outputs_.memory().roDataSize;
        replayed_.gc_bytes = static_cast<u32>(outputs_.gc_info_size());
    }
    if (only_code_) {
        outputs_.keep_only_code();
    }
    replayed_.digests = outputs_.finish(replayed_.result, replayed_.code_bytes, portable());
    return replayed_;
}

Found Replayer::borrow(u32 hash) {
    Found found = carried_.next(key_.view(), hash);
    if (!found) {
        Meter::Span stopped(meter_, false); // the first miss builds the pool
        auto entry = pool_->find(context_.header.process, key_.view());
        if (!entry) {
            return {};
        }
        entry->answer = *borrowed_.emplace(entry->answer).first;
        found = Found::of(*entry);
        if (loans_.is_open()) {
            Buffer loan;
            entry->write(loan);
            loans_.write(loan.view());
        }
    }
    replayed_.approximate |= printing_ == 0; // a borrowed name does not change the code
    return found;
}

void Replayer::miss(const char* call) {
    if (printing_ == 0 && replayed_.missed == nullptr) {
        replayed_.missed = call;
    }
    throw Miss{};
}

// Near the code, like the runtime's own cells, and the same for every JIT that asks.
u64 Replayer::invented_address() const {
    constexpr u64 kCells = 1 << 21;
    return memory_.spare_address() + stable_hash(key_.view()).low % kCells * sizeof(u64);
}

bool Replayer::invent(getRelocTypeHint& call) {
    constexpr u64 kReach = u64{1} << 30;
    bool near = call.target - memory_.code_address() + kReach < 2 * kReach;
    call.ret = near ? relocation::REL32 : relocation::NO_HINT;
    return true;
}

// The hint only picks an instantiation of the field's owner. So where the owner is not generic, the
// answer that was recorded with no hint is the answer.
bool Replayer::invent(getFieldType& call) {
    getFieldClass owner{call.field};
    if (!look_up(owner)) {
        return false;
    }
    getTypeInstantiationArgument argument{owner.ret, 0};
    call.fieldOwnerHint = 0;
    return look_up(argument) && argument.ret == 0 && look_up(call);
}

void Replayer::serve(allocMem& call) {
    memory_.place(*call.args);
    outputs_.allocated(*call.args);
}

void Replayer::serve(allocGCInfo& call) {
    call.ret = memory_.allocate(call.size);
    outputs_.allocated_gc_info(call.ret, call.size);
}

void Replayer::serve(LongLifetimeMalloc& call) {
    call.ret = address_of(std::malloc(call.size));
}

// Only a Checked JIT asserts. The answer "go on" lets it end the compilation in its own way.
void Replayer::serve(doAssert& call) {
    if (replayed_.assertion.empty() && call.file != nullptr && call.expr != nullptr) {
        std::string place = std::string(call.file) + ':' + std::to_string(call.line);
        replayed_.assertion = place + ": " + call.expr;
    }
}

// A miss must pass through. Otherwise it would turn into a failed inline, and look like a diff.
void Replayer::serve(runWithErrorTrap& call) {
    try {
        call.ret =
            os::survives(pointer_to<void(void*)>(call.function), pointer_to<void>(call.parameter));
    } catch (const Miss&) {
        throw;
    } catch (const Malformed&) {
        throw;
    } catch (...) {
        call.ret = false;
    }
}

void Replayer::serve(runWithSPMIErrorTrap& call) {
    struct Depth {
        unsigned& value;
        ~Depth() { value--; }
    } depth{++printing_};
    try {
        pointer_to<void(u64)>(call.function)(call.parameter);
        call.ret = true;
    } catch (const Miss&) {
        call.ret = false;
    }
}

} // namespace spmi
