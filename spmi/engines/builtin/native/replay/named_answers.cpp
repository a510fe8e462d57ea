#include "named_answers.h"

namespace spmi {
namespace {

using namespace jit_info;

constexpr u32 kInliningBits = method_flag::DONT_INLINE | method_flag::FORCE_INLINE;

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
      inlining_(inlining), sheet_(names, root_), bodies_(sheet_, names, inlining, root),
      values_(sheet_, names, bodies_, values) {
    Tier tier = context.header.tier;
    bool is_only_tier = tier == Tier::full_opts || tier == Tier::min_opts;
    sheet_.add(Cause::declaration, "", "tier", is_only_tier ? text(static_cast<u8>(tier)) : "any");
    Name flags = text(context.header.jit_flags);
    sheet_.add(Cause::jit, "other flags from the runtime", text(static_cast<u8>(tier)), flags,
               false);
    sheet_.add(Cause::declaration, "", "result", text(root.args.retType));
    auto types = names_.types_in(root.args);
    for (size_t index = 0; index < types.size(); index++) {
        auto [kind, cls] = types[index];
        sheet_.add(Cause::declaration, "", "parameter " + text(index),
                   joined({text(kind), sheet_.name_of(cls)}));
    }
}

void NamedAnswers::notice(const getCallInfo& call) {
    const CALL_INFO& result = *call.result;
    u64 constraint = call.constrainedToken ? call.constrainedToken->hClass : 0;
    Name site = joined({"call", text(call.flags), sheet_.name_of(call.token->hClass),
                        sheet_.name_of(constraint), sheet_.subject_of(call.caller)});
    Name how = joined({text(result.kind), text(result.thisTransform), text(result.accessAllowed),
                       text(result.sig.retType)});
    sheet_.add(Cause::declaration, sheet_.name_of(call.token->hMethod), site, how);
    if (constraint != 0) {
        sheet_.add(Cause::declaration, sheet_.name_of(constraint),
                   joined({site, sheet_.name_of(call.token->hMethod)}),
                   sheet_.name_of(result.hMethod));
    }
    add_attributes(result.hMethod, result.methodFlags);
    bodies_.add_lookup(*call.token, site.value_or("call"), result.stubOrCodePointerLookup);
}

void NamedAnswers::notice(const resolveVirtualMethod& call) {
    const DEVIRTUALIZATION_INFO& info = *call.info;
    u64 context = info.context & ~u64{context_handle::CLASS_BIT};
    sheet_.add(Cause::declaration, sheet_.name_of(info.objClass),
               joined({sheet_.name_of(info.virtualMethod), sheet_.name_of(context).value_or("")}),
               sheet_.name_of(call.ret ? info.devirtualizedMethod : 0));
}

void NamedAnswers::notice(const embedGenericHandle& call) {
    bodies_.add_lookup(*call.token, call.embedParent ? "parent" : "handle", call.result->lookup);
}

void NamedAnswers::notice(const getCastingHelper& call) {
    sheet_.add(Cause::declaration, sheet_.name_of(call.token->hClass),
               "cast " + text(call.throwing), text(call.ret));
}

void NamedAnswers::notice(const getAddressOfPInvokeTarget& call) {
    sheet_.add(Cause::order, sheet_.subject_of(call.method), "binding",
               text(call.lookup->accessType));
    if (u32 target = names_.detail(call.lookup->addr)) {
        sheet_.add(Cause::declaration, sheet_.subject_of(call.method), "export", text(target));
    }
}

void NamedAnswers::notice(const pInvokeMarshalingRequired& call) {
    if (call.method != 0) {
        sheet_.add(Cause::declaration, sheet_.subject_of(call.method), "marshalling",
                   text(call.ret));
    }
}

void NamedAnswers::notice(const getUnmanagedCallConv& call) {
    if (call.method != 0 && call.suppressGCTransition != nullptr) {
        sheet_.add(Cause::declaration, sheet_.subject_of(call.method), "convention",
                   joined({text(call.ret), text(*call.suppressGCTransition)}));
    }
}

void NamedAnswers::notice(const getFieldInfo& call) {
    const FIELD_INFO& field = *call.result;
    u64 handle = call.token->hField;
    Name label = bodies_.label_of(handle);
    Name access = joined({text(field.fieldAccessor), text(field.helper), text(field.fieldFlags)});
    u32 declared = field.fieldFlags & (field_flag::STATIC | field_flag::FINAL);
    sheet_.add(Cause::declaration, label, "field",
               joined({text(declared), text(field.fieldType), text(storage_of(field))}));
    if ((field.fieldFlags & field_flag::STATIC) != 0) {
        sheet_.add(Cause::order, sheet_.owner_of(handle),
                   joined({"statics", label, text(call.flags)}), access);
    }
    bool has_an_address = field.fieldAccessor == field_accessor::STATIC_ADDRESS ||
                          field.fieldAccessor == field_accessor::STATIC_RVA_ADDRESS;
    if (!has_an_address) {
        sheet_.add(Cause::layout, sheet_.owner_of(handle), joined({label, access}),
                   text(field.offset));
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
    sheet_.add(Cause::layout, sheet_.name_of(call.cls), "fields", fields);
}

void NamedAnswers::notice(const initClass& call) {
    Name member = call.field != 0 ? bodies_.label_of(call.field)
                                  : sheet_.subject_of(call.method ? call.method : root_);
    Name subject = call.field != 0 ? sheet_.owner_of(call.field) : member;
    sheet_.add(Cause::order, subject, joined({"initialized", member}), text(call.ret));
}

void NamedAnswers::notice(const getJitFlags& call) {
    const auto& sets = call.flags->instructionSets;
    sheet_.add(Cause::jit, "other instruction sets", "", hash_of(bytes_at(sets, sizeof sets)));
}

std::string NamedAnswers::finish(Portable& portable) {
    bodies_.finish();
    for (auto [address, reach] : reaches_) {
        sheet_.add(Cause::order, "the distance to an address", portable.meaning_of(address),
                   text(reach));
    }
    return sheet_.written();
}

// A mark looks like NoInlining, and keeps the JIT from reading the method.
void NamedAnswers::add_attributes(u64 method, u32 attributes) {
    Name subject = sheet_.subject_of(method);
    bool is_refused = (attributes & method_flag::DONT_INLINE) != 0;
    bool is_marked = is_refused && (inlining_.is_marked(method) || !knows_marks_);
    sheet_.add(Cause::declaration, subject, "attributes", text(attributes & ~kInliningBits));
    if (method == root_) {
        return;
    }
    sheet_.add(Cause::order, subject, "marked", text(is_marked));
    std::optional<MarkedMethod> hidden = names_.marked(method);
    if (hidden) {
        sheet_.add(Cause::edit, subject, "instructions", text(hidden->il_shape), false);
    }
    if (hidden || !is_marked) {
        sheet_.add(Cause::declaration, subject, "inlining",
                   text((hidden ? hidden->attributes : attributes) & kInliningBits));
    }
}

Name NamedAnswers::spelt(Sort sort, u64 value) {
    if (sort == Sort::number) {
        return text(value);
    }
    return sort == Sort::field ? bodies_.label_of(value) : sheet_.name_of(value);
}

} // namespace spmi
