#include "names.h"

#include "modules.h"

namespace spmi {
namespace {

using namespace jit_info;

bool has_class(u32 kind) {
    kind &= cor_info_type::MASK;
    return kind == cor_info_type::CLASS || kind == cor_info_type::VALUECLASS;
}

Bytes alias(u32 kind) {
    kind &= cor_info_type::MASK;
    return kind < std::size(kTypeAliases) ? kTypeAliases[kind] : "?";
}

} // namespace

const std::string& Names::type(u64 cls) {
    auto known = types_.find(cls);
    if (known == types_.end()) {
        known = types_.emplace(cls, spell_type(cls)).first;
    }
    return known->second;
}

std::string Names::spell_type(u64 cls) {
    if (u32 rank = log_.learn(getArrayRank{cls}).ret) {
        u64 element = 0;
        u32 kind = log_.learn(getChildType{cls, &element}).ret;
        std::string name(has_class(kind) ? type(element) : alias(kind));
        return name + '[' + std::string(rank - 1, ',') + ']';
    }
    std::string name(log_.text<printClassName>(cls));
    u32 count = 0;
    while (u64 argument = log_.learn(getTypeInstantiationArgument{cls, count}).ret) {
        name += count++ == 0 ? '[' : ',';
        name += type_or_alias(argument);
    }
    return count > 0 ? name + ']' : name;
}

Bytes Names::type_or_alias(u64 cls) {
    u32 kind = log_.learn(asCorInfoType{cls}).ret;
    return has_class(kind) ? type(cls) : alias(kind);
}

std::string Names::field(u64 handle) {
    std::string name = type(log_.learn(getFieldClass{handle}).ret) + ':';
    return name += log_.text<printFieldName>(handle);
}

void Names::method(u64 handle, std::string& name) {
    name = type(log_.learn(getMethodClass{handle}).ret);
    name += ':';
    name += log_.text<printMethodName>(handle);

    SIG_INFO signature;
    log_.learn(getMethodSig{handle, &signature, 0});
    for (u32 index = 0; index < signature.methInstCount; index++) {
        name += index == 0 ? '[' : ',';
        name += type_or_alias(load<u64>(signature.methInst + index * sizeof(u64)));
    }
    name += signature.methInstCount > 0 ? "](" : "(";
    append_parameters(signature, handle == root_, name);
    name += ')';
    if (has_class(signature.retType) && signature.retTypeClass != 0) {
        type(signature.retTypeClass); // listings print it
    }
}

void Names::append_parameters(SIG_INFO& signature, bool loaded, std::string& name) {
    loaded |= (signature.scope & module_handle::DYNAMIC_BIT) != 0;
    u64 parameter = signature.args;
    for (u32 index = 0; index < signature.numArgs; index++) {
        if (!loaded && needs_another_assembly(parameter, signature.scope)) {
            return; // a listing then shows this callee with no signature
        }
        u64 cls = 0;
        u32 kind = log_.learn(getArgType{&signature, parameter, &cls}).ret;
        cls = has_class(kind) ? log_.learn(getArgClass{&signature, parameter}).ret : 0;
        name += index == 0 ? "" : ",";
        name += cls != 0 ? type(cls) : alias(kind);
        parameter = log_.learn(getArgNext{parameter}).ret;
    }
}

} // namespace spmi
