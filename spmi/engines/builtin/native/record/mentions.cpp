#include "mentions.h"

#include "error_trap.h"

namespace spmi {
namespace {

using namespace jit_info;

// Visits each handle once. One that throws does not cost the rest.
template <class Visit> void for_each(void* runtime, std::vector<u64>& handles, Visit visit) {
    std::sort(handles.begin(), handles.end());
    auto next = handles.begin();
    auto end = std::unique(next, handles.end());
    while (next != end) {
        trapped(runtime, [&] {
            while (next != end) {
                if (u64 handle = *next++) {
                    visit(handle);
                }
            }
        });
    }
}

// A JIT adds the object's class as a hint, which matters only if the field's owner is generic.
void learn_field_type(AnswerLog& log, u64 field) {
    u64 owner = ask(log.runtime(), getFieldClass{field});
    bool is_generic = log.learn(getTypeInstantiationArgument{owner, 0}).ret != 0;
    u64 cls = 0;
    log.learn(getFieldType{field, &cls, is_generic ? owner : 0});
}

// What a JIT asks when it expands the check for a class constructor in place.
void learn_statics(AnswerLog& log, u64 cls) {
    CONST_LOOKUP address;
    u32 offset = 0;
    if (log.learn(getIsClassInitedFlagAddress{cls, &address, &offset}).ret) {
        log.learn(getStaticBaseAddress{cls, false, &address});
        log.learn(getStaticBaseAddress{cls, true, &address});
    }
}

} // namespace

void Mentions::notice(const resolveToken& call) {
    if (call.token->hField != 0) {
        fields_.push_back(call.token->hField);
    }
}

void Mentions::notice(const getFieldInfo& call) {
    if (call.result->fieldType == cor_info_type::CLASS) {
        reference_fields_.push_back(call.token->hField);
    }
}

void Mentions::notice(const embedGenericHandle& call) {
    u64 handle = call.result->compileTimeHandle;
    switch (call.result->handleType) {
    case generic_handle_type::CLASS:
        return types_.push_back(handle);
    case generic_handle_type::METHOD:
        return methods_.push_back(handle);
    case generic_handle_type::FIELD:
        return named_fields_.push_back(handle);
    }
}

void Mentions::learn(AnswerLog& log, Names& names) {
    void* runtime = log.runtime();
    std::string name;
    for_each(runtime, methods_, [&](u64 method) { names.method(method, name); });
    for_each(runtime, types_, [&](u64 cls) { names.type(cls); });
    for_each(runtime, named_fields_, [&](u64 field) { names.field(field); });
    for_each(runtime, fields_, [&](u64 field) { log.learn(getFieldClass{field}); });
    for_each(runtime, reference_fields_, [&](u64 field) { learn_field_type(log, field); });
    for_each(runtime, with_statics_, [&](u64 cls) { learn_statics(log, cls); });
    for_each(runtime, objects_, [&](u64 object) { log.learn(getObjectType{object}); });
}

} // namespace spmi
