#include "named_bodies.h"

#include "bodies.h"

#include <utility>

namespace spmi {

using namespace jit_info;

void NamedBodies::notice(const getMethodInfo& call) {
    if (call.ret) {
        bodies_.try_emplace(call.ftn, Body{*call.info});
    }
}

void NamedBodies::notice(const getEHinfo& call) {
    auto body = bodies_.find(call.ftn);
    if (body != bodies_.end() && call.index == body->second.clauses.size()) {
        body->second.clauses.push_back(*call.clause);
    }
}

void NamedBodies::notice(const resolveToken& call) {
    const RESOLVED_TOKEN& token = *call.token;
    auto [at, end] = referents_.equal_range({token.tokenScope, token.token});
    bool is_known = std::any_of(at, end, [&](const auto& known) {
        const RESOLVED_TOKEN& other = known.second.token;
        return other.tokenContext == token.tokenContext && other.tokenType == token.tokenType;
    });
    if (!is_known) {
        referents_.emplace(std::pair(token.tokenScope, token.token), Referent{token});
    }
}

// The runtime hands out the slots of a generic dictionary as methods are compiled.
void NamedBodies::add_lookup(const RESOLVED_TOKEN& token, Bytes purpose, const LOOKUP& lookup) {
    if (!lookup.lookupKind.needsRuntimeLookup) {
        return;
    }
    u64 signature = lookup.runtimeOrConstLookup[0];
    Bytes slot = bytes_at(&lookup.runtimeOrConstLookup[1], sizeof(RUNTIME_LOOKUP) - sizeof(u64));
    // A type parameter has no signature, and a fixed slot.
    u64 sought = signature != 0 ? names_.detail(signature) : stable_hash(slot).low;
    for (auto [at, end] = referents_.equal_range({token.tokenScope, token.token}); at != end;
         ++at) {
        if (at->second.token.tokenContext == token.tokenContext) {
            at->second.lookups[std::string(purpose)] = sought;
        }
    }
    u64 member = token.hMethod != 0 ? token.hMethod : token.hClass;
    Name aspect = joined({std::string(purpose), sheet_.name_of(member).value_or(""), text(sought)});
    sheet_.add(Cause::order, "a generic dictionary", aspect, hash_of(slot));
}

// A field with no name in the log is known by its place in this very IL.
Name NamedBodies::label_of(u64 field) {
    if (Name name = sheet_.name_of(field)) {
        return name;
    }
    for (const auto& [method, body] : bodies_) {
        Bytes il = il_of(body.info);
        for (Operand operand : find_operands(il)) {
            auto referent = referents_.find({body.info.scope, load<u32>(&il[operand.offset])});
            if (referent != referents_.end() && referent->second.token.hField == field) {
                return joined({"the field at", text(operand.offset), "of IL",
                               text(shape_of(body.info)), "in", sheet_.name_of(method)});
            }
        }
    }
    return std::nullopt;
}

void NamedBodies::finish() {
    for (const auto& [method, body] : bodies_) {
        add_body(body);
    }
}

void NamedBodies::add_body(const Body& body) {
    const METHOD_INFO& info = body.info;
    Name subject = sheet_.subject_of(info.ftn);
    bool bears = bears_on_the_code(info.ftn);
    if (is_generated(info)) {
        add_generated_il(info, bears);
    } else {
        sheet_.add(Cause::edit, subject, "instructions", text(shape_of(info)), bears);
    }
    sheet_.add(Cause::edit, subject, "header",
               joined({text(info.options & method_option::INIT_LOCALS), text(info.EHcount),
                       text(info.locals.numArgs)}),
               bears);
    if (u32 signature = names_.detail(info.ftn, Remark::signature)) {
        sheet_.add(Cause::declaration, subject, "detail of the signature", text(signature), bears);
    }
    auto locals = names_.types_in(info.locals);
    for (size_t index = 0; index < locals.size(); index++) {
        // A callee's classes depend on where it was called.
        u64 cls = info.ftn == root_ ? locals[index].second : 0;
        sheet_.add(Cause::edit, subject, "local " + text(index),
                   joined({text(locals[index].first), sheet_.name_of(cls)}), bears);
    }
    for (size_t index = 0; index < body.clauses.size(); index++) {
        EH_CLAUSE clause = body.clauses[index];
        std::string place = "clause " + text(index);
        if ((clause.Flags & clause_flag::NOT_A_CATCH) == 0) {
            add_token(body, place, std::exchange(clause.ClassTokenOrFilterOffset, 0), bears);
        }
        sheet_.add(Cause::edit, subject, place, hash_of(bytes_at(&clause, sizeof clause)), bears);
    }
    Bytes il = il_of(info);
    for (Operand operand : find_operands(il)) {
        u32 token = load<u32>(&il[operand.offset]);
        std::string place = "operand " + text(operand.offset);
        if (operand.kind == Operand::token) {
            add_token(body, place, token, bears);
        } else if (operand.kind == Operand::literal_token) {
            auto literal = names_.literal(info.scope, token);
            sheet_.add(Cause::edit, subject, place,
                       literal ? Name(hash_of(*literal)) : std::nullopt, bears);
        }
    }
}

// Each constant is an answer of its own, as one may differ in every run and hide the rest.
void NamedBodies::add_generated_il(const METHOD_INFO& info, bool bears) {
    Name subject = sheet_.subject_of(info.ftn);
    const std::string il = portable_il(il_of(info), true);
    std::vector<Bytes> constants = find_constants(il);
    std::string opcodes = il;
    for (Bytes constant : constants) {
        opcodes.replace(constant.data() - il.data(), constant.size(), constant.size(), '\0');
    }
    std::string form = hash_of(opcodes);
    sheet_.add(Cause::edit, subject, "opcodes", form, bears);
    for (size_t index = 0; index < constants.size(); index++) {
        Name aspect = joined({"constant", text(index), form});
        sheet_.add(Cause::edit, subject, aspect, hash_of(constants[index]), bears);
    }
}

void NamedBodies::add_token(const Body& body, const std::string& place, u32 token, bool bears) {
    bool is_root = body.info.ftn == root_;
    Name subject = sheet_.subject_of(body.info.ftn);
    for (auto [at, end] = referents_.equal_range({body.info.scope, token}); at != end; ++at) {
        const auto& [resolved, lookups] = at->second;
        if (is_root != (resolved.tokenContext == context_handle::METHOD_BEING_COMPILED)) {
            continue;
        }
        u64 context = resolved.tokenContext & ~u64{context_handle::CLASS_BIT};
        Name aspect = joined({place, text(resolved.tokenType), sheet_.name_of(context)});
        u64 member = resolved.hField != 0 ? resolved.hField : resolved.hMethod;
        sheet_.add(Cause::edit, subject, joined({aspect, "class"}), sheet_.name_of(resolved.hClass),
                   bears);
        sheet_.add(Cause::edit, subject, joined({aspect, "member"}), sheet_.name_of(member), bears);
        // The detail of an array comes from whichever of its tokens was met first.
        bool is_array =
            sheet_.name_of(resolved.hClass).value_or("").find("[]") != std::string::npos;
        auto add_detail = [&](const std::string& of, u64 detail, bool is_its_own) {
            Name value = detail != 0 ? Name(text(detail)) : std::nullopt;
            sheet_.add(Cause::edit, subject, joined({"detail of", of, aspect}), value,
                       bears && is_its_own);
        };
        add_detail("the class", names_.detail(resolved.hClass), !is_array);
        add_detail("the fields", names_.detail(resolved.hClass, Remark::anonymous), true);
        add_detail("the callee", names_.detail(member), true);
        add_detail("the inlinee", names_.detail(member, Remark::signature), true);
        for (const auto& [purpose, sought] : lookups) {
            add_detail(purpose, sought, true);
        }
    }
}

bool NamedBodies::bears_on_the_code(u64 method) const {
    const std::vector<u64>& inlined = inlining_.inlined();
    return method == root_ || std::count(inlined.begin(), inlined.end(), method) > 0;
}

} // namespace spmi
