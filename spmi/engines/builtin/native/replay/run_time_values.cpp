#include "run_time_values.h"

#include "bodies.h"
#include "seeds.h"

namespace spmi {

using namespace jit_info;

// The runtime makes its stubs from signatures alone.
RunTimeValues::RunTimeValues(RecordedNames& names, const METHOD_INFO& root, u64 jit_flags)
    : names_(names) {
    if ((jit_flags >> flag_bit::IL_STUB & 1) == 0) {
        add_body(root);
    }
}

// An emitted method has a name in metadata, as any other. So it is listed with none.
void RunTimeValues::add_body(const METHOD_INFO& method) {
    if (is_generated(method)) {
        generated_methods_.insert(method.ftn);
    } else if (names_.is_emitted(method.ftn)) {
        generated_methods_.insert(0);
    }
}

void RunTimeValues::notice(const getMethodInfo& call) {
    if (call.ret) {
        add_body(*call.info);
    }
}

// Only generated IL can name a generated method.
void RunTimeValues::notice(const getCallInfo& call) {
    if (!generated_methods_.empty() && is_generated(call.result->sig.scope)) {
        generated_methods_.insert(call.result->hMethod);
    }
}

// An RVA field is data in the assembly's file. A bool shows in the shape of the code anyway.
void RunTimeValues::notice(const getFieldInfo& call) {
    const FIELD_INFO& field = *call.result;
    if ((field.fieldFlags & field_flag::STATIC) == 0) {
        return;
    }
    if (field.fieldType == cor_info_type::CLASS) {
        reference_fields_.insert(call.token->hField);
    } else if (field.fieldType == cor_info_type::BOOL ||
               field.fieldAccessor == field_accessor::STATIC_RVA_ADDRESS) {
        harmless_fields_.insert(call.token->hField);
    }
}

void RunTimeValues::notice(const getArrayInitializationData& call) {
    harmless_fields_.insert(call.field);
}

void RunTimeValues::notice(const constructStringLiteral& call) {
    source_objects_.insert(*call.value);
}

void RunTimeValues::notice(const emptyStringLiteral& call) {
    source_objects_.insert(*call.value);
}

void RunTimeValues::notice(const getRuntimeTypePointer& call) {
    source_objects_.insert(call.ret);
}

void RunTimeValues::notice(const getStaticFieldContent& call) {
    if (!call.ret || harmless_fields_.count(call.field) != 0) {
        return;
    }
    if (call.bufferSize == sizeof(u64)) { // a struct can hold an object too
        holders_.try_emplace(load<u64>(call.buffer), call.field);
    }
    if (reference_fields_.count(call.field) == 0 && !is_a_seed(name_of(call.field))) {
        fields_read_.insert(call.field);
    }
}

void RunTimeValues::notice(const getObjectContent& call) {
    if (call.ret) {
        read_from(call.obj);
    }
}

void RunTimeValues::notice(const getStringChar& call) {
    if (call.ret) {
        read_from(call.str);
    }
}

void RunTimeValues::notice(const getArrayOrStringLength& call) {
    if (int32(call.ret) >= 0) {
        read_from(call.obj);
    }
}

void RunTimeValues::read_from(u64 object) {
    if (source_objects_.count(object) == 0) {
        fields_read_.insert(holder_of(object));
    }
}

u64 RunTimeValues::holder_of(u64 object) const {
    auto holder = holders_.find(object);
    return holder == holders_.end() ? 0 : holder->second;
}

std::string RunTimeValues::name_of(u64 field) {
    return names_.of(field).value_or("a static field");
}

std::string RunTimeValues::generated_methods() {
    std::string text;
    for (u64 method : generated_methods_) {
        text += names_.of(method).value_or("?") + '\0';
    }
    return text;
}

std::string RunTimeValues::fields_read() {
    std::string text;
    for (u64 field : fields_read_) {
        text += name_of(field) + '\0';
    }
    return text;
}

std::string RunTimeValues::held_texts() {
    std::string text;
    for (auto [object, field] : holders_) {
        if (auto value = names_.value_of(object); value && source_objects_.count(object) == 0) {
            text += *value + '\0' + name_of(field) + '\0';
        }
    }
    return text;
}

} // namespace spmi
