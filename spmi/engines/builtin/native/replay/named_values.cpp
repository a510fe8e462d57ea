#include "named_values.h"

#include "profile.h"
#include "seeds.h"

namespace spmi {

using namespace jit_info;

void NamedValues::notice(const getStaticFieldContent& call) {
    sheet_.add(Cause::order, sheet_.owner_of(call.field),
               joined({"readable", bodies_.label_of(call.field), text(call.ignoreMovableObjects)}),
               text(call.ret));
    if (call.ret) {
        add_value(call.field, "content " + text(call.valueOffset),
                  bytes_at(call.buffer, call.bufferSize));
    }
}

void NamedValues::notice(const getStaticFieldCurrentClass& call) {
    bool is_final = call.ret != 0 && (call.isSpeculative == nullptr || !*call.isSpeculative);
    sheet_.add(Cause::order, sheet_.owner_of(call.field),
               joined({"has a class", bodies_.label_of(call.field)}), text(is_final));
    if (is_final) {
        sheet_.add(Cause::value, bodies_.label_of(call.field), "class", sheet_.name_of(call.ret));
    }
}

void NamedValues::notice(const getObjectContent& call) {
    if (call.ret) {
        add_value(values_.holder_of(call.obj), "object " + text(call.valueOffset),
                  bytes_at(call.buffer, call.bufferSize));
    }
}

void NamedValues::notice(const getStringChar& call) {
    if (call.ret) {
        add_value(values_.holder_of(call.str), "character " + text(call.index),
                  bytes_at(call.value, sizeof(u16)));
    }
}

void NamedValues::notice(const getArrayOrStringLength& call) {
    add_value(values_.holder_of(call.obj), "length", bytes_at(&call.ret, sizeof call.ret));
}

// Its value is a digest, and then for a dynamic one an item for each count: the kind, the IL
// offset, one more number, the count, and what was met that often.
void NamedValues::notice(const getPgoInstrumentationResults& call) {
    Profile profile(call);
    std::map<u64, std::string> targets;
    profile.replace_handles([&](Sort sort, u64 handle) {
        Name name = names_.bare(sort, handle);
        return name ? targets.emplace(portable_handle(*name), *name).first->first
                    : Profile::kUnknownHandle;
    });
    std::string value = text(profile.digest());
    auto add_item = [&](Profile::Place place, u64 count, const std::string& target) {
        auto [kind, offset, other] = place;
        value += kEndOfItem + *joined({text(kind), text(offset), text(other), text(count), target});
    };
    if (profile.is_dynamic()) {
        for (auto [place, count] : profile.flow()) {
            add_item(place, count, "");
        }
        for (const auto& [place, samples] : profile.samples()) {
            for (auto [target, count] : samples) {
                add_item(place, count, targets.count(target) > 0 ? targets[target] : text(target));
            }
        }
    }
    sheet_.add(Cause::profile, sheet_.subject_of(call.ftn), "", value);
}

void NamedValues::add_value(u64 field, const std::string& aspect, Bytes content) {
    Name label = field != 0 ? bodies_.label_of(field) : std::nullopt;
    if (!label || is_a_seed(*label)) {
        return;
    }
    u64 number = content.size() == sizeof(u64) ? load<u64>(content.data()) : 0;
    if (auto held = names_.value_of(number)) {
        sheet_.add(Cause::value, label, aspect + " text", hash_of(*held));
    } else {
        bool is_address = names_.is_address(number) ||
                          (values_.is_a_reference(field) && can_be_an_address(number));
        sheet_.add(Cause::value, label, aspect + ' ' + text(content.size()),
                   is_address ? "address" : hash_of(content));
    }
}

} // namespace spmi
