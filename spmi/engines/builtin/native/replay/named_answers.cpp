#include "named_answers.h"

#include "profile.h"

#include <cctype>

namespace spmi {
namespace {

using namespace jit_info;

// As in ASCII: between answers, and between the parts of one.
constexpr char kEndOfAnswer = '\x1e';
constexpr char kEndOfPart = '\x1f';
constexpr char kEndOfItem = '\x1d';

constexpr u32 kInliningBits = method_flag::DONT_INLINE | method_flag::FORCE_INLINE;

std::string hash_of(Bytes bytes) {
    return std::to_string(stable_hash(bytes).low);
}

// A plain static has an address or needs a helper, by whether its class is initialized.
u32 storage_of(const FIELD_INFO& field) {
    switch (field.fieldAccessor) {
    case field_accessor::STATIC_SHARED_HELPER:
        return field_accessor::STATIC_ADDRESS;
    case field_accessor::STATIC_GENERICS_HELPER:
        return field.helper << 8;
    }
    return field.fieldAccessor;
}

} // namespace

NamedAnswers::NamedAnswers(const Context& context, const METHOD_INFO& root, RecordedNames& names,
                           const Inlining& inlining, const RunTimeValues& values)
    : root_(root.ftn), knows_marks_(context.header.version >= 2), names_(names),
      inlining_(inlining), values_(values), bodies_{{root.ftn, {root}}} {
    Tier tier = context.header.tier;
    bool is_only_tier = tier == Tier::full_opts || tier == Tier::min_opts;
    add(Cause::declaration, "", "tier", is_only_tier ? text(static_cast<u8>(tier)) : "any");
    Name flags = text(context.header.jit_flags);
    add(Cause::jit, "the runtime's settings", text(static_cast<u8>(tier)), flags, false);
    add(Cause::declaration, "", "result", text(root.args.retType));
    auto types = names_.types_in(root.args);
    for (size_t index = 0; index < types.size(); index++) {
        auto [kind, cls] = types[index];
        add(Cause::declaration, "", "parameter " + text(index), joined({text(kind), name_of(cls)}));
    }
}

void NamedAnswers::notice(const getMethodInfo& call) {
    if (call.ret) {
        bodies_.try_emplace(call.ftn, Body{*call.info});
    }
}

void NamedAnswers::notice(const getEHinfo& call) {
    auto body = bodies_.find(call.ftn);
    if (body != bodies_.end() && call.index == body->second.clauses.size()) {
        body->second.clauses.push_back(*call.clause);
    }
}

void NamedAnswers::notice(const resolveToken& call) {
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

void NamedAnswers::notice(const getCallInfo& call) {
    const CALL_INFO& result = *call.result;
    u64 constraint = call.constrainedToken ? call.constrainedToken->hClass : 0;
    Name site = joined({"call", text(call.flags), name_of(call.token->hClass), name_of(constraint),
                        subject_of(call.caller)});
    Name how = joined({text(result.kind), text(result.thisTransform), text(result.accessAllowed),
                       text(result.sig.retType)});
    add(Cause::declaration, name_of(call.token->hMethod), site, how);
    if (constraint != 0) {
        add(Cause::declaration, name_of(constraint), joined({site, name_of(call.token->hMethod)}),
            name_of(result.hMethod));
    }
    add_attributes(result.hMethod, result.methodFlags);
    add_lookup(*call.token, site.value_or("call"), result.stubOrCodePointerLookup);
}

void NamedAnswers::notice(const resolveVirtualMethod& call) {
    const DEVIRTUALIZATION_INFO& info = *call.info;
    u64 context = info.context & ~u64{context_handle::CLASS_BIT};
    add(Cause::declaration, name_of(info.objClass),
        joined({name_of(info.virtualMethod), name_of(context).value_or("")}),
        name_of(call.ret ? info.devirtualizedMethod : 0));
}

void NamedAnswers::notice(const embedGenericHandle& call) {
    add_lookup(*call.token, call.embedParent ? "parent" : "handle", call.result->lookup);
}

void NamedAnswers::notice(const getCastingHelper& call) {
    add(Cause::declaration, name_of(call.token->hClass), "cast " + text(call.throwing),
        text(call.ret));
}

void NamedAnswers::notice(const getAddressOfPInvokeTarget& call) {
    add(Cause::order, subject_of(call.method), "binding", text(call.lookup->accessType));
    if (u32 target = names_.detail(call.lookup->addr)) {
        add(Cause::declaration, subject_of(call.method), "export", text(target));
    }
}

void NamedAnswers::notice(const pInvokeMarshalingRequired& call) {
    if (call.method != 0) {
        add(Cause::declaration, subject_of(call.method), "marshalling", text(call.ret));
    }
}

void NamedAnswers::notice(const getUnmanagedCallConv& call) {
    if (call.method != 0 && call.suppressGCTransition != nullptr) {
        add(Cause::declaration, subject_of(call.method), "convention",
            joined({text(call.ret), text(*call.suppressGCTransition)}));
    }
}

void NamedAnswers::notice(const getFieldInfo& call) {
    const FIELD_INFO& field = *call.result;
    u64 handle = call.token->hField;
    Name label = label_of(handle);
    Name access = joined({text(field.fieldAccessor), text(field.helper), text(field.fieldFlags)});
    u32 declared = field.fieldFlags & (field_flag::STATIC | field_flag::FINAL);
    add(Cause::declaration, label, "field",
        joined({text(declared), text(field.fieldType), text(storage_of(field))}));
    if ((field.fieldFlags & field_flag::STATIC) != 0) {
        add(Cause::order, owner_of(handle), joined({"statics", label, text(call.flags)}), access);
    }
    bool has_an_address = field.fieldAccessor == field_accessor::STATIC_ADDRESS ||
                          field.fieldAccessor == field_accessor::STATIC_RVA_ADDRESS;
    if (!has_an_address) {
        add(Cause::layout, owner_of(handle), joined({label, access}), text(field.offset));
    }
}

void NamedAnswers::notice(const getTypeLayout& call) {
    if (call.ret != type_layout_result::Success) {
        return;
    }
    std::string fields;
    for (u64 index = 0; index < min(*call.count, call.countIn); index++) {
        const TYPE_LAYOUT_NODE& node = call.nodes[index];
        fields += text(node.offset) + ' ' + text(node.size) + ' ' + text(node.type) + ' ';
    }
    add(Cause::layout, name_of(call.cls), "fields", fields);
}

void NamedAnswers::notice(const initClass& call) {
    Name member =
        call.field != 0 ? label_of(call.field) : subject_of(call.method ? call.method : root_);
    Name subject = call.field != 0 ? owner_of(call.field) : member;
    add(Cause::order, subject, joined({"initialized", member}), text(call.ret));
}

void NamedAnswers::notice(const getStaticFieldContent& call) {
    add(Cause::order, owner_of(call.field),
        joined({"readable", label_of(call.field), text(call.ignoreMovableObjects)}),
        text(call.ret));
    if (call.ret) {
        add_value(call.field, "content " + text(call.valueOffset),
                  bytes_at(call.buffer, call.bufferSize));
    }
}

void NamedAnswers::notice(const getStaticFieldCurrentClass& call) {
    bool is_final = call.ret != 0 && (call.isSpeculative == nullptr || !*call.isSpeculative);
    add(Cause::order, owner_of(call.field), joined({"has a class", label_of(call.field)}),
        text(is_final));
    if (is_final) {
        add(Cause::value, label_of(call.field), "class", name_of(call.ret));
    }
}

void NamedAnswers::notice(const getObjectContent& call) {
    if (call.ret) {
        add_value(values_.holder_of(call.obj), "object " + text(call.valueOffset),
                  bytes_at(call.buffer, call.bufferSize));
    }
}

void NamedAnswers::notice(const getStringChar& call) {
    if (call.ret) {
        add_value(values_.holder_of(call.str), "character " + text(call.index),
                  bytes_at(call.value, sizeof(u16)));
    }
}

void NamedAnswers::notice(const getArrayOrStringLength& call) {
    add_value(values_.holder_of(call.obj), "length", bytes_at(&call.ret, sizeof call.ret));
}

// Its value is a digest, and then for a dynamic one an item for each count: the kind, the IL
// offset, one more number, the count, and what was met that often.
void NamedAnswers::notice(const getPgoInstrumentationResults& call) {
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
    add(Cause::profile, subject_of(call.ftn), "", value);
}

void NamedAnswers::notice(const getJitFlags& call) {
    const auto& sets = call.flags->instructionSets;
    add(Cause::jit, "the instruction sets", "", hash_of(bytes_at(sets, sizeof sets)));
}

std::string NamedAnswers::finish(Portable& portable) {
    for (const auto& [method, body] : bodies_) {
        add_body(body);
    }
    for (auto [address, reach] : reaches_) {
        add(Cause::order, "the distance to an address", portable.meaning_of(address), text(reach));
    }
    std::string all;
    for (const std::string& answer : answers_) {
        all += answer + kEndOfAnswer;
    }
    return all;
}

void NamedAnswers::add(Cause cause, const Name& subject, const Name& aspect, const Name& value,
                       bool bears) {
    if (!subject || !aspect || !value) {
        return;
    }
    char letter = static_cast<char>(cause);
    std::string answer(1, bears ? letter : static_cast<char>(std::toupper(letter)));
    for (const Name& part : {subject, aspect, value}) {
        answer += kEndOfPart;
        auto is_an_end = [](char each) { return each == kEndOfPart || each == kEndOfAnswer; };
        std::replace_copy_if(part->begin(), part->end(), std::back_inserter(answer), is_an_end,
                             '?');
    }
    answers_.insert(std::move(answer));
}

void NamedAnswers::add_body(const Body& body) {
    const METHOD_INFO& info = body.info;
    Name subject = subject_of(info.ftn);
    bool bears = bears_on_the_code(info.ftn);
    add(Cause::edit, subject, "instructions", text(shape_of(info)), bears);
    add(Cause::edit, subject, "header",
        joined({text(info.options & method_option::INIT_LOCALS), text(info.EHcount),
                text(info.locals.numArgs)}),
        bears);
    if (u32 signature = names_.detail(info.ftn, Remark::signature)) {
        add(Cause::declaration, subject, "detail of the signature", text(signature), bears);
    }
    auto locals = names_.types_in(info.locals);
    for (size_t index = 0; index < locals.size(); index++) {
        // A callee's classes depend on where it was called.
        u64 cls = info.ftn == root_ ? locals[index].second : 0;
        add(Cause::edit, subject, "local " + text(index),
            joined({text(locals[index].first), name_of(cls)}), bears);
    }
    for (size_t index = 0; index < body.clauses.size(); index++) {
        EH_CLAUSE clause = body.clauses[index];
        std::string place = "clause " + text(index);
        if ((clause.Flags & clause_flag::NOT_A_CATCH) == 0) {
            add_token(body, place, std::exchange(clause.ClassTokenOrFilterOffset, 0), bears);
        }
        add(Cause::edit, subject, place, hash_of(bytes_at(&clause, sizeof clause)), bears);
    }
    Bytes il = il_of(info);
    for (Operand operand : find_operands(il)) {
        u32 token = load<u32>(&il[operand.offset]);
        std::string place = "operand " + text(operand.offset);
        if (operand.kind == Operand::token) {
            add_token(body, place, token, bears);
        } else if (operand.kind == Operand::literal_token) {
            auto literal = names_.literal(info.scope, token);
            add(Cause::edit, subject, place, literal ? Name(hash_of(*literal)) : std::nullopt,
                bears);
        }
    }
}

void NamedAnswers::add_token(const Body& body, const std::string& place, u32 token, bool bears) {
    bool is_root = body.info.ftn == root_;
    Name subject = subject_of(body.info.ftn);
    for (auto [at, end] = referents_.equal_range({body.info.scope, token}); at != end; ++at) {
        const auto& [resolved, lookups] = at->second;
        if (is_root != (resolved.tokenContext == context_handle::METHOD_BEING_COMPILED)) {
            continue;
        }
        u64 context = resolved.tokenContext & ~u64{context_handle::CLASS_BIT};
        Name aspect = joined({place, text(resolved.tokenType), name_of(context)});
        u64 member = resolved.hField != 0 ? resolved.hField : resolved.hMethod;
        add(Cause::edit, subject, joined({aspect, "class"}), name_of(resolved.hClass), bears);
        add(Cause::edit, subject, joined({aspect, "member"}), name_of(member), bears);
        // The detail of an array comes from whichever of its tokens was met first.
        bool is_array = name_of(resolved.hClass).value_or("").find("[]") != std::string::npos;
        auto add_detail = [&](const std::string& of, u64 detail, bool is_its_own) {
            Name value = detail != 0 ? Name(text(detail)) : std::nullopt;
            add(Cause::edit, subject, joined({"detail of", of, aspect}), value,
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

// A mark looks like NoInlining, and keeps the JIT from reading the method.
void NamedAnswers::add_attributes(u64 method, u32 attributes) {
    Name subject = subject_of(method);
    bool is_refused = (attributes & method_flag::DONT_INLINE) != 0;
    bool is_marked = is_refused && (inlining_.is_marked(method) || !knows_marks_);
    add(Cause::declaration, subject, "attributes", text(attributes & ~kInliningBits));
    if (method == root_) {
        return;
    }
    add(Cause::order, subject, "marked", text(is_marked));
    std::optional<MarkedMethod> hidden = names_.marked(method);
    if (hidden) {
        add(Cause::edit, subject, "instructions", text(hidden->il_shape), false);
    }
    if (hidden || !is_marked) {
        add(Cause::declaration, subject, "inlining",
            text((hidden ? hidden->attributes : attributes) & kInliningBits));
    }
}

// The runtime hands out the slots of a generic dictionary as methods are compiled.
void NamedAnswers::add_lookup(const RESOLVED_TOKEN& token, Bytes purpose, const LOOKUP& lookup) {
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
    Name aspect = joined({std::string(purpose), name_of(member).value_or(""), text(sought)});
    add(Cause::order, "a generic dictionary", aspect, hash_of(slot));
}

void NamedAnswers::add_value(u64 field, const std::string& aspect, Bytes content) {
    Name label = field != 0 ? label_of(field) : std::nullopt;
    if (!label || is_a_seed(*label)) {
        return;
    }
    u64 number = content.size() == sizeof(u64) ? load<u64>(content.data()) : 0;
    if (auto held = names_.value_of(number)) {
        add(Cause::value, label, aspect + " text", hash_of(*held));
    } else {
        bool is_address = names_.is_address(number) ||
                          (values_.is_a_reference(field) && can_be_an_address(number));
        add(Cause::value, label, aspect + ' ' + text(content.size()),
            is_address ? "address" : hash_of(content));
    }
}

NamedAnswers::Name NamedAnswers::name_of(u64 handle) {
    auto [known, is_new] = known_names_.try_emplace(handle, "");
    if (is_new && handle != 0) {
        known->second = names_.of(handle);
    }
    return known->second;
}

NamedAnswers::Name NamedAnswers::owner_of(u64 field) {
    u64 owner = names_.owner_of(field);
    Name name = owner != 0 ? name_of(owner) : std::nullopt;
    return name ? name : "a class with no recorded name";
}

// Earlier releases named only static fields. Any other is known by its place in this very IL.
NamedAnswers::Name NamedAnswers::label_of(u64 field) {
    if (Name name = name_of(field)) {
        return name;
    }
    for (const auto& [method, body] : bodies_) {
        Bytes il = il_of(body.info);
        for (Operand operand : find_operands(il)) {
            auto referent = referents_.find({body.info.scope, load<u32>(&il[operand.offset])});
            if (referent != referents_.end() && referent->second.token.hField == field) {
                return joined({"the field at", text(operand.offset), "of IL",
                               text(shape_of(body.info)), "in", name_of(method)});
            }
        }
    }
    return std::nullopt;
}

NamedAnswers::Name NamedAnswers::spelt(Sort sort, u64 value) {
    return sort == Sort::number  ? text(value)
           : sort == Sort::field ? label_of(value)
                                 : name_of(value);
}

bool NamedAnswers::bears_on_the_code(u64 method) const {
    const std::vector<u64>& inlined = inlining_.inlined();
    return method == root_ || std::count(inlined.begin(), inlined.end(), method) > 0;
}

NamedAnswers::Name NamedAnswers::joined(const std::vector<Name>& parts) {
    std::string all;
    for (const Name& part : parts) {
        if (!part) {
            return std::nullopt;
        }
        all += &part == &parts.front() ? *part : ' ' + *part;
    }
    return all;
}

} // namespace spmi
