#include "mentions.h"

#include "error_trap.h"
#include "modules.h"
#include "profile.h"

namespace spmi {
namespace {

using namespace jit_info;

// Visits each handle once. One that throws does not cost the rest.
template <class Visit> void for_each(void* runtime, std::vector<u64>& handles, Visit visit) {
    std::sort(handles.begin(), handles.end());
    handles.erase(std::unique(handles.begin(), handles.end()), handles.end());
    auto next = handles.begin();
    auto end = handles.end();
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

bool is_generic(void* runtime, u64 cls) {
    return ask(runtime, getTypeInstantiationArgument{cls, 0}) != 0;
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

// No answer tells a method of an AssemblyBuilder from one in a file.
void learn_origin(AnswerLog& log, u64 method) {
    u64 cls = ask(log.runtime(), getMethodClass{method});
    if (!module_version_of(ask(log.runtime(), getClassAssemblyName{cls}))) {
        log.remark(Remark::emitted, "", method);
    }
}

} // namespace

void Mentions::add(Sort sort, u64 handle) {
    if (sort != Sort::number) {
        (sort == Sort::type     ? classes_
         : sort == Sort::method ? methods_
                                : fields_)
            .push_back(handle);
    }
}

void Mentions::notice(const getPgoInstrumentationResults& call) {
    Profile(call).replace_handles([&](Sort sort, u64 handle) {
        (sort == Sort::type ? classes_ : sampled_methods_).push_back(handle);
        return handle;
    });
}

void Mentions::add_callee(u64 method) {
    methods_.push_back(method);
    exact_types_.add_callee(method);
}

void Mentions::notice(const getCallInfo& call) {
    exact_types_.notice(call);
    methods_.push_back(call.token->hMethod);
    methods_.push_back(call.result->hMethod);
    classes_.push_back(call.result->sig.retTypeClass);
}

void Mentions::notice(const resolveToken& call) {
    classes_.push_back(call.token->hClass);
    fields_.push_back(call.token->hField);
    if (std::count(catch_tokens_.begin(), catch_tokens_.end(), call.token->token) > 0) {
        named_types_.push_back(call.token->hClass);
    }
}

void Mentions::notice(const getEHinfo& call) {
    if ((call.clause->Flags & clause_flag::NOT_A_CATCH) == 0) {
        catch_tokens_.push_back(call.clause->ClassTokenOrFilterOffset);
    }
}

void Mentions::notice(const getMethodInfo& call) {
    bodies_.push_back(call.ftn);
    methods_.push_back(call.ftn);
    literals_.notice(call);
}

void Mentions::notice(const resolveVirtualMethod& call) {
    if (call.ret) {
        methods_.push_back(call.info->devirtualizedMethod);
        named_types_.push_back(call.info->objClass);
    }
}

void Mentions::notice(const getRuntimeTypePointer& call) {
    objects_.push_back(call.ret);
    named_types_.push_back(call.cls);
}

void Mentions::notice(const getFieldInfo& call) {
    exact_types_.notice(call);
    if ((call.result->fieldFlags & field_flag::STATIC) != 0) {
        named_fields_.push_back(call.token->hField);
    }
    if (call.result->fieldType == cor_info_type::CLASS) {
        reference_fields_.push_back(call.token->hField);
        classes_.push_back(call.result->structType);
    }
}

void Mentions::notice(const embedGenericHandle& call) {
    exact_types_.notice(call);
    u64 handle = call.result->compileTimeHandle;
    switch (call.result->handleType) {
    case generic_handle_type::CLASS:
        return named_types_.push_back(handle);
    case generic_handle_type::METHOD:
        return methods_.push_back(handle);
    case generic_handle_type::FIELD:
        return named_fields_.push_back(handle);
    }
}

// A JIT passes an object's class as a hint, to get a field's type in that instantiation of its
// owner. The likely hints are the instantiations that the method has met.
void Mentions::learn_field_types(AnswerLog& log) {
    void* runtime = log.runtime();
    std::unordered_multimap<u64, u64> fields_by_definition;
    u64 type = 0;
    for_each(runtime, reference_fields_, [&](u64 field) {
        u64 owner = ask(runtime, getFieldClass{field});
        if (log.learn(getTypeInstantiationArgument{owner, 0}).ret == 0) {
            log.learn(getFieldType{field, &type, 0});
        } else if (getTypeDefinition::kIsAnswered) {
            fields_by_definition.emplace(ask(runtime, getTypeDefinition{owner}), field);
        }
    });
    if (fields_by_definition.empty()) {
        return;
    }
    for_each(runtime, classes_, [&](u64 cls) {
        if (is_generic(runtime, cls)) {
            u64 definition = ask(runtime, getTypeDefinition{cls});
            for (auto [at, end] = fields_by_definition.equal_range(definition); at != end; ++at) {
                log.learn(getFieldType{at->second, &type, cls});
            }
        }
    });
}

void Mentions::learn_exact_types(AnswerLog& log, LiveNames& names) {
    void* runtime = log.runtime();
    trapped(runtime, [&] { exact_types_.learn_tokens(log); });
    trapped(runtime, [&] { exact_types_.learn_objects(log, names); });
    std::vector<u64> callees = exact_types_.callees();
    for_each(runtime, callees,
             [&](u64 method) { ExactTypes::learn_method(log, method, Remark::detail); });
    for_each(runtime, bodies_,
             [&](u64 method) { ExactTypes::learn_method(log, method, Remark::signature); });
    for_each(runtime, named_types_, [&](u64 cls) { ExactTypes::learn_type(log, cls); });
}

void Mentions::learn(AnswerLog& log, LiveNames& names) {
    void* runtime = log.runtime();
    std::string name;
    for_each(runtime, methods_, [&](u64 method) { names.method(method, name); });
    for_each(runtime, named_types_, [&](u64 cls) { names.type(cls); });
    for_each(runtime, named_fields_, [&](u64 field) { names.field(field); });
    for_each(runtime, fields_, [&](u64 field) { names.field(field); });
    for_each(runtime, classes_, [&](u64 cls) { names.type(cls); });
    for_each(runtime, sampled_methods_, [&](u64 method) { names.bare_method(method); });
    learn_field_types(log);
    for_each(runtime, with_statics_, [&](u64 cls) { learn_statics(log, cls); });
    for_each(runtime, objects_, [&](u64 object) { log.learn(getObjectType{object}); });
    trapped(runtime, [&] { literals_.learn(log); });
    for_each(runtime, bodies_, [&](u64 method) { learn_origin(log, method); });
    learn_exact_types(log, names);
}

} // namespace spmi
