#include "identity.h"

#include "bodies.h"
#include "error_trap.h"
#include "literals.h"
#include "modules.h"

namespace spmi {

using namespace jit_info;

namespace {

Bytes text_or_empty(const char* text) {
    return text ? text : "";
}

} // namespace

void Identity::notice(const resolveToken& call) {
    if (call.token->tokenScope == method_.scope) {
        tokens_.push_back(*call.token);
    }
}

void Identity::notice(const findSig& call) {
    if (call.module == method_.scope) {
        signatures_.push_back(*call.sig);
    }
}

void Identity::notice(const constructStringLiteral& call) {
    if (call.module == method_.scope) {
        literals_.push_back(call.token);
    }
}

void Identity::notice(const getStringLiteral& call) {
    notice(constructStringLiteral{call.module, call.token});
}

void Identity::describe(Context& context, const JIT_FLAGS& flags, u64 variant, AnswerLog& log,
                        LiveNames& names) {
    runtime_ = log.runtime();
    process_ = context.header.process;
    const char* assembly = nullptr;
    bool complete = trapped(runtime_, [&] {
        assembly = ask(runtime_, getClassAssemblyName{ask(runtime_, getMethodClass{method_.ftn})});
        assembly_ = text_or_empty(assembly);
        add_instantiation(method_.ftn);
        names.method(method_.ftn, name_);
    });
    portable_.put_counted(assembly_);
    portable_.put_counted(name_);
    portable_.put_counted(il_of(method_));

    std::optional<Guid> module;
    if (!is_generated(method_.scope)) {
        // The name leaves out the return type, and calls every by-reference parameter "byref".
        portable_.put_counted(bytes_at(pointer_to<u8>(method_.args.pSig), method_.args.cbSig));
        exact_.put(ask(runtime_, getMethodDefFromMethod{method_.ftn}));
        module = module_version_of(assembly);
    } else {
        context.header.traits |= kGenerated;
    }
    if (module) {
        exact_.put(*module);
    } else {
        complete &= trapped(runtime_, [&] { add_generated_il(names); });
    }

    Header& header = context.header;
    if (!complete) {
        // What cannot be told apart for certain is never a duplicate.
        exact_.put(u64{header.process});
        exact_.put(stable_hash(log.bytes()));
    }
    Hash128 method = stable_hash(portable_.view());
    exact_.put(method);
    exact_.put(Tier{header.tier});
    exact_.put(std::int32_t{header.osr_offset});
    exact_.put(flags);
    exact_.put(variant);
    exact_.put_counted(context.options);
    // A plain context cannot stand in for one that holds more answers.
    if (u8 features = context.supplement.features & (kShadowed | kWide)) {
        exact_.put(features);
        exact_.put(u64{context.supplement.shadow_jit});
        exact_.put_counted(context.shadow_options);
    }
    header.method = method;
    header.dedup_key = stable_hash(exact_.view());
    context.name = name_;
    context.assembly = assembly_;
}

// More exact than the name, which shows an enum as its integer type and omits assemblies.
void Identity::add_type(u64 root, bool is_argument) {
    std::vector<u64> pending{root}; // types can be nested deeper than the stack allows
    while (!pending.empty()) {
        u64 cls = pending.back();
        pending.pop_back();
        if (cls == 0 || refer_back(cls)) {
            continue;
        }
        add_definition(cls, is_argument || cls != root);
        size_t first = pending.size();
        u32 count = 0;
        while (u64 argument = ask(runtime_, getTypeInstantiationArgument{cls, count++})) {
            pending.push_back(argument);
        }
        std::reverse(pending.begin() + first, pending.end());
    }
}

// Spelt out, a type can be exponentially larger than the runtime's own form of it.
bool Identity::refer_back(u64 cls) {
    constexpr size_t kTypesSpeltOut = 256;
    if (++types_added_ <= kTypesSpeltOut) {
        return false;
    }
    auto [earlier, is_new] = type_numbers_.try_emplace(cls, types_added_);
    if (!is_new) {
        portable_.put(earlier->second);
    }
    return !is_new;
}

void Identity::add_definition(u64 cls, bool is_argument) {
    u8 name[1024];
    portable_.put_counted(class_name(runtime_, cls, name));
    const char* assembly = ask(runtime_, getClassAssemblyName{cls});
    portable_.put_counted(text_or_empty(assembly));
    std::optional<Guid> version = module_version_of(assembly);
    exact_.put(version.value_or(Guid{}));
    if (is_argument && !version) { // nothing else tells two generated types of one name apart
        exact_.put(process_ ^ cls);
    }
}

void Identity::add_instantiation(u64 method) {
    add_type(ask(runtime_, getMethodClass{method}));
    SIG_INFO signature{};
    getMethodSig{method, &signature, 0}.forward(runtime_);
    for (u64 argument : type_arguments(signature)) {
        add_type(argument, true);
    }
}

void Identity::add_signature(SIG_INFO signature) {
    portable_.put(signature.callConv);
    portable_.put(signature.retType);
    add_type(signature.retTypeClass);
    u64 parameter = signature.args;
    for (u32 index = 0; index < signature.numArgs; index++) {
        u64 cls = 0;
        u32 kind = ask(runtime_, getArgType{&signature, parameter, &cls});
        if ((kind & cor_info_type::MASK) == cor_info_type::CLASS) {
            cls = ask(runtime_, getArgClass{&signature, parameter});
        }
        portable_.put(kind);
        add_type(cls);
        parameter = ask(runtime_, getArgNext{parameter});
    }
}

void Identity::add_generated_il(LiveNames& names) {
    add_signature(method_.args);
    add_signature(method_.locals);
    for (const SIG_INFO& signature : signatures_) {
        add_signature(signature);
    }
    for (u32 index = 0; index < method_.EHcount; index++) {
        EH_CLAUSE clause{};
        getEHinfo{method_.ftn, index, &clause}.forward(runtime_);
        portable_.put(clause);
    }
    std::string name;
    for (const RESOLVED_TOKEN& token : tokens_) {
        add_type(token.hClass);
        if (token.hMethod != 0) {
            add_instantiation(token.hMethod);
            names.method(token.hMethod, name);
            portable_.put_counted(name);
            exact_.put(ask(runtime_, getMethodDefFromMethod{token.hMethod}));
        } else if (token.hField != 0) {
            portable_.put_counted(names.field(token.hField));
        }
    }
    for (u32 token : literals_) {
        add_literal(token);
    }
}

void Identity::add_literal(u32 token) {
    portable_.put_counted(read_literal(runtime_, method_.scope, token));
}

} // namespace spmi
