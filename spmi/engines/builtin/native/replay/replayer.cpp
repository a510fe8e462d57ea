#include "replayer.h"

namespace spmi {
namespace {

using namespace jit_info;

constexpr u64 kLargestAlignment = 64;
constexpr u64 kLargestGap = 16 << 20;
constexpr u64 kAnyCodeAddress = 0x7f0040000000; // for a context that was recorded with no code

u64 align_up(u64 address, u64 alignment) {
    return (address + alignment - 1) & ~(alignment - 1);
}

u64 code_alignment(u32 flags) {
    return flags & alloc_mem_flag::CODE_ALIGN_32   ? 32
           : flags & alloc_mem_flag::CODE_ALIGN_16 ? 16
                                                   : 1;
}

u64 data_alignment(u32 flags) {
    return flags & alloc_mem_flag::DATA_ALIGN_64   ? 64
           : flags & alloc_mem_flag::DATA_ALIGN_32 ? 32
           : flags & alloc_mem_flag::DATA_ALIGN_16 ? 16
                                                   : 1;
}

void call_back(u64 function, u64 parameter) {
    pointer_to<void(u64)>(function)(parameter);
}

} // namespace

Replayer::Replayer(const Context& context, Pool* pool, Meter& meter, const File& loans)
    : jit_info_(*this), context_(context), pool_(pool), meter_(meter), loans_(loans) {
    answers_.load(context.answers);
    carried_.load(context.borrowed);
}

Replayed Replayer::compile(void* jit) {
    METHOD_INFO method{};
    AnswerReader(context_.method_info).value(method);
    u64 entry = 0;
    u32 code_size = 0;
    try {
        Meter::Span running(meter_, true);
        u32 flags = context_.placement.compile_flags;
        replayed_.result = ask(jit, compiler::compileMethod{address_of(&jit_info_), &method, flags,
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
    replayed_.digests = outputs_.finish(replayed_.result, replayed_.code_bytes);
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

u64 Replayer::code_address() const {
    u64 recorded = context_.placement.code_address;
    return recorded != 0 ? recorded : kAnyCodeAddress;
}

// Near the code, like the runtime's own cells, and the same for every JIT that asks.
void Replayer::invent_address(CONST_LOOKUP* lookup, bool indirect) {
    if (lookup != nullptr) {
        u64 distance = stable_hash(key_.view()).low % (kLargestGap / 8) * 8;
        lookup->accessType = indirect ? access_type::PVALUE : access_type::VALUE;
        lookup->addr = align_up(code_address(), 8) + 2 * kLargestGap + distance;
    }
}

bool Replayer::invent(getRelocTypeHint& call) {
    constexpr u64 kReach = u64{1} << 30;
    bool near = call.target - code_address() + kReach < 2 * kReach;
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

u64 Replayer::allocate(size_t size) {
    return address_of(blocks_.emplace_back(std::make_unique<u8[]>(size)).get());
}

// The JIT gets the recorded addresses, which are not mapped here, so that alignment and embedded
// addresses come out as recorded. It writes through the RW addresses only.
void Replayer::serve(allocMem& call) {
    AllocMemArgs& memory = *call.args;
    u64 code = align_up(code_address(), code_alignment(memory.flag));
    u64 code_end = code + memory.hotCodeSize + memory.coldCodeSize;
    u64 data = align_up(context_.placement.data_address, data_alignment(memory.flag));
    if (data < code_end || data - code_end > kLargestGap) {
        data = align_up(code_end, kLargestAlignment);
    }
    u64 block = allocate(data + memory.roDataSize - code + 2 * kLargestAlignment);
    u64 distance = align_up(block, kLargestAlignment) + code % kLargestAlignment - code;

    memory.hotCodeBlock = code;
    memory.hotCodeBlockRW = code + distance;
    memory.coldCodeBlock = memory.coldCodeSize > 0 ? code + memory.hotCodeSize : 0;
    memory.coldCodeBlockRW = memory.coldCodeSize > 0 ? memory.coldCodeBlock + distance : 0;
    memory.roDataBlock = memory.roDataSize > 0 ? data : 0;
    memory.roDataBlockRW = memory.roDataSize > 0 ? data + distance : 0;
    outputs_.allocated(memory);
}

void Replayer::serve(allocGCInfo& call) {
    call.ret = allocate(call.size);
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
        call_back(call.function, call.parameter);
        call.ret = true;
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
        call_back(call.function, call.parameter);
        call.ret = true;
    } catch (const Miss&) {
        call.ret = false;
    }
}

} // namespace spmi
