#include "exact_types.h"

#include "modules.h"
#include "system/process.h"

#include <unordered_set>

namespace spmi {
namespace {

using namespace jit_info;

void remark_hash(AnswerLog& log, u64 subject, Bytes spelling, Remark kind = Remark::detail) {
    if (!spelling.empty()) {
        u32 hash = static_cast<u32>(stable_hash(spelling).low);
        log.remark(kind, bytes_at(&hash, sizeof hash), subject);
    }
}

// Appends the own names of the integer types, and so of the enums, that these are made from.
void spell_integers(void* runtime, std::vector<u64> pending, std::string& out) {
    std::unordered_set<u64> seen;
    while (!pending.empty()) {
        u64 cls = pending.back();
        pending.pop_back();
        if (!LiveNames::has_class(ask(runtime, asCorInfoType{cls}))) {
            u8 name[256];
            out += class_name(runtime, cls, name);
        } else if (ask(runtime, getTypeInstantiationArgument{cls, 0}) && seen.insert(cls).second) {
            u32 count = 0;
            while (u64 argument = ask(runtime, getTypeInstantiationArgument{cls, count++})) {
                pending.push_back(argument);
            }
        }
    }
}

// An anonymous type has only a number for a name, and is known by its fields.
std::string spell_anonymous(void* runtime, u64 cls) {
    u8 name[256];
    if (class_name(runtime, cls, name).find("AnonymousType") == Bytes::npos) {
        return "";
    }
    std::string out;
    u32 count = ask(runtime, getClassNumInstanceFields{cls});
    for (u32 index = 0; index < count; index++) {
        u64 field = ask(runtime, getFieldInClass{cls, index});
        out += bytes_at(name, ask(runtime, printFieldName{field, name, sizeof name}));
    }
    return out;
}

// The runtime does not tell which enum or pointer an array holds, or what a pointer leads to.
bool is_known_only_by_its_token(void* runtime, u64 cls) {
    if (ask(runtime, getArrayRank{cls}) == 0) {
        return (ask(runtime, asCorInfoType{cls}) & cor_info_type::MASK) == cor_info_type::PTR;
    }
    u64 element = 0;
    return !LiveNames::has_class(ask(runtime, getChildType{cls, &element})) ||
           ask(runtime, getArrayRank{element}) > 0;
}

std::string spell_token(void* runtime, const RESOLVED_TOKEN& token) {
    std::string out;
    if (token.pTypeSpec != 0) {
        spell_signature(Signature::type, token.pTypeSpec, out);
    } else if (token.tokenType == token_kind::NEW_ARRAY) {
        RESOLVED_TOKEN element = token;
        element.tokenType = token_kind::CLASS;
        resolveToken{&element}.forward(runtime);
        spell_integers(runtime, {element.hClass}, out);
    }
    if (token.pMethodSpec != 0) {
        spell_signature(Signature::instantiation, token.pMethodSpec, out);
    }
    return out;
}

} // namespace

void ExactTypes::add_lookup(const LOOKUP& lookup, const RESOLVED_TOKEN* token) {
    if (token != nullptr && lookup.lookupKind.needsRuntimeLookup) {
        tokens_.push_back({lookup.runtimeOrConstLookup[0], true, *token});
    }
}

void ExactTypes::notice(const getCallInfo& call) {
    add_lookup(call.result->stubOrCodePointerLookup, call.token);
    if (call.result->kind != call_kind::DIRECT) {
        add_callee(call.result->hMethod);
    }
}

void ExactTypes::notice(const embedGenericHandle& call) {
    const GENERICHANDLE_RESULT& result = *call.result;
    add_lookup(result.lookup, call.token);
    if (result.handleType == generic_handle_type::METHOD) {
        add_callee(result.compileTimeHandle);
    } else if (result.handleType == generic_handle_type::CLASS) {
        tokens_.push_back({result.compileTimeHandle, false, *call.token});
    }
}

void ExactTypes::notice(const getAddressOfPInvokeTarget& call) {
    if (call.lookup->accessType == access_type::VALUE) {
        native_functions_.push_back(call.lookup->addr);
    }
}

void ExactTypes::notice(const getFieldInfo& call) {
    if (call.result->fieldType == cor_info_type::CLASS) {
        reference_fields_.push_back(call.token->hField);
    }
}

void ExactTypes::notice(const getStaticFieldContent& call) {
    bool is_reference = std::count(reference_fields_.begin(), reference_fields_.end(), call.field);
    if (call.ret && is_reference && call.bufferSize == sizeof(u64)) {
        objects_.push_back(load<u64>(call.buffer));
    }
}

void ExactTypes::learn_tokens(AnswerLog& log) const {
    for (const auto& [subject, is_lookup, token] : tokens_) {
        if (subject != 0 && (is_lookup || is_known_only_by_its_token(log.runtime(), subject))) {
            remark_hash(log, subject, spell_token(log.runtime(), token));
        }
    }
    for (u64 address : native_functions_) {
        remark_hash(log, address, os::export_name(address));
    }
}

// A string or a type in a static field is known by its value, as it would be in the method itself.
void ExactTypes::learn_objects(AnswerLog& log, LiveNames& names) const {
    for (u64 object : objects_) {
        u64 cls = object != 0 && object % 2 == 0 ? ask(log.runtime(), getObjectType{object}) : 0;
        if (cls != 0 &&
            (names.type(cls) == "System.String" || names.type(cls) == "System.RuntimeType")) {
            log.text<printObjectDescription>(object);
        }
    }
}

void ExactTypes::learn_method(AnswerLog& log, u64 method, Remark kind) {
    void* runtime = log.runtime();
    SIG_INFO signature{};
    getMethodSig{method, &signature, 0}.forward(runtime);
    std::string spelling;
    spell_signature(Signature::method, signature.pSig, spelling);
    std::vector<u64> types = type_arguments(signature);
    types.insert(types.begin(), ask(runtime, getMethodClass{method}));
    spell_integers(runtime, std::move(types), spelling);
    remark_hash(log, method, spelling, kind);
}

void ExactTypes::learn_type(AnswerLog& log, u64 cls) {
    if (ask(log.runtime(), getTypeInstantiationArgument{cls, 0}) != 0) {
        std::string spelling;
        spell_integers(log.runtime(), {cls}, spelling);
        remark_hash(log, cls, spelling);
        remark_hash(log, cls, spell_anonymous(log.runtime(), cls), Remark::anonymous);
    }
}

} // namespace spmi
