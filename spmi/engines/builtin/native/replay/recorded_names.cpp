#include "recorded_names.h"

namespace spmi {

std::optional<std::string> RecordedNames::of(u64 handle) {
    std::string name;
    try {
        if (is_printed<jit_info::printMethodName>(handle)) {
            names_.method(handle, name);
        } else if (is_printed<jit_info::printClassName>(handle) || is_array(handle)) {
            name = names_.type(handle);
        } else if (is_printed<jit_info::printFieldName>(handle)) {
            name = names_.field(handle);
        }
    } catch (const Unknown&) {
        // A method keeps the start of its name.
    }
    return name.empty() ? std::nullopt : std::optional(name);
}

std::optional<std::string> RecordedNames::bare(Sort sort, u64 handle) try {
    return names_.bare(sort, handle);
} catch (const Unknown&) {
    return std::nullopt;
}

u64 RecordedNames::owner_of(u64 field) try {
    return learn(jit_info::getFieldClass{field}).ret;
} catch (const Unknown&) {
    return 0;
}

std::vector<std::pair<u32, u64>> RecordedNames::types_in(SIG_INFO signature) {
    using namespace jit_info;
    std::vector<std::pair<u32, u64>> types;
    try {
        for (u64 at = signature.args; types.size() < signature.numArgs;) {
            u64 cls = 0;
            u32 kind = learn(getArgType{&signature, at, &cls}).ret;
            if ((kind & cor_info_type::MASK) == cor_info_type::CLASS) {
                cls = learn(getArgClass{&signature, at}).ret;
            }
            types.emplace_back(kind, cls);
            at = learn(getArgNext{at}).ret;
        }
    } catch (const Unknown&) {
        // It never came to the rest.
    }
    return types;
}

bool RecordedNames::is_address(u64 value) {
    return static_cast<bool>(answers_.peek(build_remark_key(key_, Remark::address, value)));
}

std::optional<MarkedMethod> RecordedNames::marked(u64 method) {
    Found found = answers_.peek(build_remark_key(key_, Remark::marked, method));
    return found ? std::optional(Reader(found.answer()).get<MarkedMethod>()) : std::nullopt;
}

std::optional<Bytes> RecordedNames::literal(u64 module, u32 token) {
    Found found = answers_.peek(build_remark_key(key_, Remark::literal, module, token));
    return found ? std::optional(found.answer()) : std::nullopt;
}

bool RecordedNames::is_emitted(u64 method) {
    return static_cast<bool>(answers_.peek(build_remark_key(key_, Remark::emitted, method)));
}

u32 RecordedNames::detail(u64 subject, Remark kind) {
    Found found = answers_.peek(build_remark_key(key_, kind, subject));
    return found ? Reader(found.answer()).get<u32>() : 0;
}

std::optional<std::string> RecordedNames::value_of(u64 object) {
    using Print = jit_info::printObjectDescription;
    if (!is_printed<Print>(object)) {
        return std::nullopt;
    }
    std::string value = '"' + std::string(text<Print>(object)) + '"';
    std::replace(value.begin(), value.end(), '\0', '\n'); // a NUL would end the name
    return value;
}

// An array's name is made from its element's, and so is never printed.
bool RecordedNames::is_array(u64 handle) {
    jit_info::getArrayRank call{handle};
    build_key(call, key_);
    return answers_.peek(key_.view()) && learn(call).ret > 0;
}

Bytes RecordedNames::require(Bytes key) {
    Found found = answers_.peek(key);
    if (!found || found.threw) {
        throw Unknown{};
    }
    return found.answer();
}

} // namespace spmi
