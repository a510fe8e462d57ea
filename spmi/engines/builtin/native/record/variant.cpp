#include "variant.h"

#include "error_trap.h"
#include "modules.h"
#include "seeds.h"
#include "system/process.h"

namespace spmi {
namespace {

using namespace jit_info;

// A count near a limit falls on either side by chance, which only keeps one more variant.
constexpr double kBusyShare = 0.3; // of the method's highest count
constexpr u32 kDominantSamples = 24;

bool leads_into_memory(Bytes content) {
    u8 byte = 0;
    return content.size() == sizeof(u64) && can_be_an_address(load<u64>(content.data())) &&
           os::try_to_read(load<u64>(content.data()), &byte, sizeof byte);
}

} // namespace

void Variant::notice(const getStaticFieldContent& call) {
    if (call.ret) {
        std::string bytes(bytes_at(call.buffer, call.bufferSize));
        contents_.push_back({call.field, call.valueOffset, bytes});
    }
}

void Variant::notice(const getStaticFieldCurrentClass& call) {
    if (call.ret != 0 && (call.isSpeculative == nullptr || !*call.isSpeculative)) {
        held_classes_.push_back(call.ret);
    }
}

void Variant::notice(const getObjectContent& call) {
    if (call.ret) {
        contents_.push_back(
            {0, call.valueOffset, std::string(bytes_at(call.buffer, call.bufferSize))});
    }
}

void Variant::notice(const getStringChar& call) {
    if (call.ret) {
        add(bytes_at(call.value, sizeof(u16)), call.index);
    }
}

void Variant::notice(const getArrayOrStringLength& call) {
    add("length", call.ret);
}

void Variant::notice(const getPgoInstrumentationResults& call) {
    Profile profile(call);
    has_a_profile_ |= profile.is_dynamic();
    if (call.ftn == root_ && profile.is_dynamic()) {
        own_profile_ = std::move(profile);
    }
}

void Variant::notice(const reportInliningDecision& call) {
    if (call.result == inline_result::PASS) {
        inlined_.push_back(call.inlinee);
    }
}

u64 Variant::digest(AnswerLog& log, LiveNames& names, const std::vector<u64>& classes) {
    trapped(log.runtime(), [&] {
        add_values(log, names);
        add_builds(log.runtime(), classes);
        add_profile(names);
    });
    u64 sum = 0;
    for (u64 hash : hashes_) {
        sum += hash;
    }
    return sum;
}

void Variant::add_values(AnswerLog& log, LiveNames& names) {
    for (const auto& [field, offset, bytes] : contents_) {
        std::string name = field != 0 ? names.field(field) : "";
        if (leads_into_memory(bytes)) {
            u64 address = load<u64>(bytes.data());
            log.remark(Remark::address, "", address);
            add(name + std::string(log.printed<printObjectDescription>(address)), offset);
        } else if (!is_a_seed(name)) {
            add(name + bytes, offset);
        }
    }
    for (u64 cls : held_classes_) {
        add(names.type(cls));
    }
}

void Variant::add_builds(void* runtime, const std::vector<u64>& classes) {
    std::set<const char*> assemblies;
    for (u64 cls : classes) {
        bool has_metadata = cls != 0 && LiveNames::has_class(ask(runtime, asCorInfoType{cls}));
        assemblies.insert(has_metadata ? ask(runtime, getClassAssemblyName{cls}) : nullptr);
    }
    for (const char* assembly : assemblies) {
        if (std::optional<Guid> version = module_version_of(assembly)) {
            add(bytes_at(version->data(), version->size()));
        }
    }
}

// The profiles of its callees count by what they led it to inline.
void Variant::add_profile(LiveNames& names) {
    for (size_t index = 0; has_a_profile_ && index < inlined_.size(); index++) {
        add(names.bare_method(inlined_[index]));
    }
    if (!own_profile_) {
        return;
    }
    own_profile_->replace_handles(
        [&](Sort sort, u64 handle) { return portable_handle(names.bare(sort, handle)); });
    auto add_place = [&](Profile::Place place, u64 number) {
        u32 parts[] = {std::get<0>(place), std::get<1>(place), std::get<2>(place)};
        add(bytes_at(parts, sizeof parts), number);
    };
    for (const auto& [place, samples] : own_profile_->samples()) {
        for (auto [target, count] : samples) {
            if (count >= kDominantSamples) {
                add_place(place, target);
            }
        }
    }
    auto flow = own_profile_->flow();
    u64 highest = 0;
    for (auto [place, count] : flow) {
        highest = std::max(highest, count);
    }
    for (auto [place, count] : flow) {
        if (count > kBusyShare * highest) {
            add_place(place, 0);
        }
    }
}

void Variant::add(Bytes text, u64 number) {
    hashes_.insert(stable_hash(text).low ^ (number * kOddMultiplier));
}

} // namespace spmi
