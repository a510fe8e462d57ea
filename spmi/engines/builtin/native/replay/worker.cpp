#include "worker.h"

#include "system/replaying.h"

#include <cstdio>
#include <stdexcept>

namespace spmi {
namespace {

std::string describe_failure(u32 result) {
    if (result == kRuntimeThrew) {
        return "an exception from the runtime ended the compilation";
    }
    char text[64];
    std::snprintf(text, sizeof text, "the JIT returned the error 0x%08X", result);
    return text;
}

// The high half stands for the name up to its parameters. The low half stands for the whole, and is
// zero where the context does not have all parameters. compare/marks.py is the other end.
u64 hash_of_method(Bytes name) {
    u64 start = stable_hash(name.substr(0, name.find('('))).low;
    u32 whole = name.back() == ')' ? static_cast<u32>(stable_hash(name).low) | 1 : 0;
    return start << 32 | whole;
}

} // namespace

Worker::Worker(const Settings& settings)
    : settings_(settings), jit_(settings.jit), host_(jit_, settings.options),
      collection_(settings.collection.c_str()), pool_(collection_, settings.pools),
      meter_(settings.meter), results_(settings.results), loans_(settings.loans),
      printed_(settings.listings ? os::capture_stdout() : os::kNoHandle) {
    if (!collection_.is_open()) {
        throw std::runtime_error("cannot open " + settings.collection);
    }
    host_.configure({});
    if (jit_.guid() != kInterfaceGuid) {
        throw std::runtime_error("the JIT has another JIT-EE version than this replayer");
    }
    compiler::setTargetOS{kTargetOs}.forward(jit_.compiler());
}

Worker::~Worker() {
    compiler::ProcessShutdownWork{}.forward(jit_.compiler());
}

void Worker::replay(u64 offset, u64 known_digest) {
    Record record{};
    for (std::string& part : parts_) {
        part.clear();
    }
    os::set_deadline(settings_.timeout);
    pool_.move_to(offset);
    try {
        compile(collection_.read(offset, storage_), known_digest, record);
    } catch (const Malformed& damage) {
        record.status = Status::damaged;
        parts_[kDetail] = damage.reason;
    }
    take_listing();
    record.cost = meter_.take();
    for (size_t index = 0; index < kParts; index++) {
        record.part_sizes[index] = static_cast<u32>(parts_[index].size());
    }

    out_.truncate();
    out_.put(record);
    for (const std::string& part : parts_) {
        out_.append(part);
    }
    if (!results_.write(out_.view())) {
        throw std::runtime_error(std::string("cannot write results: ") + std::strerror(errno));
    }
}

void Worker::compile(const Context& context, u64 known_digest, Record& record) {
    const Header& header = context.header;
    if (!std::equal(kInterfaceGuid.begin(), kInterfaceGuid.end(), header.interface_guid)) {
        throw Malformed{"it has another JIT-EE version than the rest of the file"};
    }
    const char* platform = context.supplement.platform;
    if (header.version >= 2 &&
        Bytes(platform, strnlen(platform, sizeof Supplement::platform)) != kPlatform) {
        throw Malformed{"it is for another platform than the rest of the file"};
    }
    host_.configure(context.options);
    std::optional<Side> side = own_side(context);
    Pool* pool = settings_.borrow ? &pool_ : nullptr;
    ReplayAids aids{pool,
                    meter_,
                    loans_,
                    side.value_or(kRealSide),
                    settings_.meanings,
                    settings_.answers,
                    settings_.portable,
                    settings_.only_code};
    record.has_own_marks = side.has_value();
    if (settings_.fingerprints) {
        return report_recorded(context, side == kRealSide ? fingerprint_.of(context) : 0, record);
    }
    bool is_known = known_digest != 0 && known_digest == context.supplement.code_digest;
    // A diff turns the alignment of loops off, and the recording had it on.
    is_known &= (context.supplement.features & kAlignedForLoops) == 0;
    if (is_known && side == kRealSide && take_from_recording(context, aids, record)) {
        return;
    }
    Replayer replayer(context, aids);
    judge(context, replayer.compile(jit_.compiler()), record);
    if (settings_.marks && is_optimized(header.tier)) {
        report_marks(header.process, replayer);
    }
    if (settings_.meanings) {
        report_meaning(replayer, record);
    }
}

bool Worker::take_from_recording(const Context& context, const ReplayAids& aids, Record& record) {
    const Header& header = context.header;
    if (settings_.marks && is_optimized(header.tier)) {
        Replayer replayer(context, aids);
        if (!replayer.inlining().recollect(context)) {
            return false;
        }
        report_marks(header.process, replayer);
    }
    record.identical = true;
    report_recorded(context, context.supplement.code_digest, record);
    return true;
}

void Worker::report_recorded(const Context& context, u64 digest, Record& record) {
    record.tier = context.header.tier;
    record.code_bytes = context.header.code_bytes;
    record.data_bytes = context.supplement.data_bytes;
    record.gc_bytes = context.supplement.gc_bytes;
    record.code_digest = digest;
}

// Which of the recording's JITs this one is, with the options that it has now.
std::optional<Side> Worker::own_side(const Context& context) {
    const Supplement& recorded = context.supplement;
    if (recorded.jit == jit_.hash() && inline_alike(context.options, host_.options())) {
        return kRealSide;
    }
    if (recorded.shadow_jit == jit_.hash() &&
        inline_alike(context.shadow_options, host_.options())) {
        return kShadowSide;
    }
    return std::nullopt;
}

void Worker::judge(const Context& context, const Replayed& replayed, Record& record) {
    const Header& header = context.header;
    record.tier = header.tier;
    record.approximate = replayed.approximate;
    if (replayed.missed != nullptr) {
        record.status = Status::missed;
        parts_[kDetail] = replayed.missed;
    } else if (!replayed.assertion.empty()) {
        record.status = Status::failed;
        parts_[kDetail] = "the JIT asserted at " + replayed.assertion;
    } else if (replayed.result != compile_result::OK && replayed.result != header.result) {
        record.status = Status::failed;
        parts_[kDetail] = describe_failure(replayed.result);
    } else {
        u64 code_digest = context.supplement.code_digest;
        record.identical = replayed.digests.all == header.digest && !replayed.approximate &&
                           (code_digest == 0 || code_digest == replayed.digests.code);
        record.code_bytes = replayed.code_bytes;
        record.data_bytes = replayed.data_bytes;
        record.gc_bytes = replayed.gc_bytes;
        record.code_digest = replayed.digests.code;
    }
}

// By name, because the context that set a mark may have given way to its twin of another process.
void Worker::report_marks(u64 process, Replayer& replayer) {
    auto report = [&](Part part, const auto& listed) {
        std::vector<u64> methods(listed.begin(), listed.end());
        std::sort(methods.begin(), methods.end());
        methods.erase(std::unique(methods.begin(), methods.end()), methods.end());
        for (u64 method : methods) {
            auto name = replayer.names().of(method);
            u64 hash = name ? hash_of_method(*name) : process ^ method;
            parts_[part] += bytes_at(&hash, sizeof hash);
        }
    };
    report(kMarksSet, replayer.inlining().marks_set());
    report(kMarksMet, replayer.inlining().marks_met());
    report(kCandidates, replayer.inlining().candidates());
}

void Worker::report_meaning(Replayer& replayer, Record& record) {
    Portable& portable = *replayer.portable();
    record.has_all_names = portable.is_complete();
    record.il_shape = portable.il_shape();
    parts_[kAddresses] = portable.references().addresses;
    parts_[kAddressDetails] = portable.references().details;
    parts_[kAddressNames] = portable.references().names;
    if (settings_.portable) {
        parts_[kIl] = portable.il();
        parts_[kIlTokens] = portable.il_tokens();
    }
    if (NamedAnswers* answers = replayer.named_answers()) {
        parts_[kAnswers] = answers->finish(portable);
    }
    RunTimeValues& values = *replayer.values();
    parts_[kGeneratedMethods] = values.generated_methods();
    parts_[kFieldsRead] = values.fields_read();
    parts_[kHeldTexts] = values.held_texts();
    auto add_name = [&](Part part, u64 handle) {
        parts_[part] += replayer.names().of(handle).value_or("?") + '\0';
    };
    const Inlining& inlining = replayer.inlining();
    for (u64 method : inlining.inlined()) {
        add_name(kInlined, method);
    }
    for (const Inlining::TreeNode& node : inlining.tree()) {
        parts_[kInlineTree] += bytes_at(&node, sizeof node);
        add_name(kTreeNames, node.method);
    }
    for (const Inlining::Mapping& mapping : inlining.mappings()) {
        parts_[kMappings] += bytes_at(&mapping, sizeof mapping);
    }
    for (const Inlining::Refusal& refusal : inlining.refusals()) {
        add_name(kRefusals, refusal.callee);
        parts_[kRefusals] += std::string(refusal.reason) + '\0';
    }
    for (const Inlining::Resolution& call : inlining.resolutions()) {
        for (u64 handle : {call.method, call.receiver, call.target}) {
            add_name(kResolutions, handle);
        }
    }
}

void Worker::take_listing() {
    if (settings_.listings && !os::take_printed(printed_.handle(), parts_[kListing])) {
        throw std::runtime_error("cannot read what the JIT printed");
    }
}

} // namespace spmi
