#include "portable.h"

#include "il.h"

#include <cstdio>

namespace spmi {
namespace {

using namespace jit_info;

// The JIT folds an offset into the address of a static, an object or a block of counters.
constexpr u64 kFarthestAbove = 1 << 20;
constexpr u64 kFarthestBelow = 4 << 10;

constexpr u64 kCookie = 0x12345678;
constexpr u8 kSeedByte = 0x5d;

// As C# would write it, from UTF-16.
std::string quoted(Bytes text) {
    std::string out = "\"";
    for (size_t at = 0; at + sizeof(u16) <= text.size(); at += sizeof(u16)) {
        u16 unit = load<u16>(&text[at]);
        if (unit >= ' ' && unit <= '~' && unit != '"' && unit != '\\') {
            out += static_cast<char>(unit);
        } else {
            char escape[8];
            std::snprintf(escape, sizeof escape, "\\u%04X", unit);
            out += escape;
        }
    }
    return out + '"';
}

} // namespace

Portable::Portable(RecordedNames& names, METHOD_INFO& root, bool levels_constants)
    : names_(names), levels_constants_(levels_constants), root_module_(root.scope),
      il_shape_(shape_of(root)), root_il_(read_il(root)) {}

// Code can hold a literal's token, which moves whenever another literal is added. So the JIT gets
// IL whose tokens are made from the literals' texts. Returns the IL as it was.
Bytes Portable::read_il(METHOD_INFO& method) {
    Bytes il = il_of(method);
    std::string& copy = il_copies_.emplace_back(il);
    for (Operand operand : find_operands(il)) {
        char* at = &copy[operand.offset];
        if (operand.kind == Operand::long_constant && is_generated(method)) {
            add_content(bytes_at(at, sizeof(u64)), {"an address in generated IL", 0, 0});
        } else if (operand.kind == Operand::literal_token && !is_generated(method) &&
                   levels_constants_) {
            if (auto text = names_.literal(method.scope, load<u32>(at))) {
                u32 stand_in = 0x70800000 | (stable_hash(*text).low & 0x7fffff);
                literal_tokens_[{method.scope, stand_in}] = load<u32>(at);
                store(at, stand_in);
            }
        }
    }
    method.ILCode = reinterpret_cast<const u8*>(copy.data());
    return il;
}

void Portable::restore(u64 module, u32& token) const {
    if (auto real = literal_tokens_.find({module, token}); real != literal_tokens_.end()) {
        token = real->second;
    }
}

void Portable::prepare(setEHinfo& call) {
    if ((call.clause->Flags & clause_flag::NOT_A_CATCH) == 0) {
        clause_ = *call.clause;
        u64 cls = root_tokens_[clause_.ClassTokenOrFilterOffset];
        refer(0, cls, "catch " + name_of(cls));
        clause_.ClassTokenOrFilterOffset = 0;
        call.clause = &clause_;
    }
}

void Portable::notice_more(resolveToken& call) {
    const RESOLVED_TOKEN& token = *call.token;
    if (token.tokenScope == root_module_) {
        u64 member = token.hField != 0 ? token.hField : token.hMethod;
        root_tokens_.try_emplace(token.token, member != 0 ? member : token.hClass);
    }
}

void Portable::notice_more(getMethodInfo& call) {
    if (call.ret) {
        read_il(*call.info);
    }
}

void Portable::notice_more(getFieldInfo& call) {
    u32 type = call.result->fieldType;
    if (type == cor_info_type::LONG || type == cor_info_type::ULONG ||
        type == cor_info_type::DOUBLE || type == cor_info_type::VALUECLASS) {
        numeric_fields_.push_back(call.token->hField);
    }
}

void Portable::notice_more(getStaticFieldContent& call) {
    if (!call.ret) {
        return;
    }
    if (levels_constants_ && is_a_seed(names_.of(call.field).value_or(""))) {
        std::memset(call.buffer, kSeedByte, call.bufferSize);
        return;
    }
    Bytes content = bytes_at(call.buffer, call.bufferSize);
    bool is_numeric = std::count(numeric_fields_.begin(), numeric_fields_.end(), call.field) > 0;
    if (!is_numeric ||
        (content.size() == sizeof(u64) && names_.is_address(load<u64>(call.buffer)))) {
        add_content(content, {call.kName, call.valueOffset, call.field});
    }
}

void Portable::notice_more(getObjectContent& call) {
    if (auto object = origins_.find(call.obj); call.ret && object != origins_.end()) {
        Origin origin{call.kName, call.valueOffset, object->second.subject};
        add_content(bytes_at(call.buffer, call.bufferSize), origin);
    }
}

void Portable::notice_more(constructStringLiteral& call) {
    auto text = names_.literal(call.module, call.token);
    is_complete_ &= text.has_value();
    literals_[*call.value] = text ? quoted(*text) : "a string";
    add(*call.value, {"literal", 0, 0});
}

// A recording that has these has the text of every literal that can be one.
void Portable::notice_more(getLazyStringLiteralHelper&) {
    is_complete_ &= !literal_tokens_.empty();
}

// Each process draws its own. The stand-in is of the same width, and so is encoded alike.
void Portable::notice_more(getGSCookie& call) {
    if (levels_constants_ && call.cookieVal != nullptr && *call.cookieVal != 0) {
        *call.cookieVal = *call.cookieVal >> 31 == 0 ? kCookie : kCookie << 32;
    }
}

// Where several answers hold one address, the order of the questions must not decide its name.
void Portable::add(u64 address, Origin origin) {
    if (can_be_an_address(address)) {
        auto [entry, is_new] = origins_.try_emplace(address, origin);
        if (!is_new && std::strcmp(origin.call, entry->second.call) < 0) {
            entry->second = origin;
        }
    }
}

void Portable::add_content(Bytes content, Origin origin) {
    if (content.size() == sizeof(u64) && looks_like_an_address(load<u64>(content.data()))) {
        add(load<u64>(content.data()), origin);
    }
}

u64 Portable::stand_in(u64 value) {
    if (!can_be_an_address(value)) {
        return value;
    }
    if (auto name = names_.of(value)) {
        refer(value, value, *name);
        return 0;
    }
    auto base = origins_.upper_bound(value);
    if (base != origins_.begin() && value - std::prev(base)->first <= kFarthestAbove) {
        --base;
    } else if (base == origins_.end() || base->first - value > kFarthestBelow) {
        return value;
    }
    bool has_own_detail = names_.detail(base->first) != 0;
    refer(value, has_own_detail ? base->first : base->second.subject,
          describe(base->first, base->second));
    return value - base->first;
}

std::optional<std::string> Portable::meaning_of(u64 address) {
    auto origin = origins_.find(address);
    if (origin == origins_.end()) {
        return names_.of(address);
    }
    bool was_complete = is_complete_;
    std::string name = describe(address, origin->second);
    is_complete_ = was_complete;
    return name;
}

std::string Portable::describe(u64 address, const Origin& origin) {
    if (auto literal = literals_.find(address); literal != literals_.end()) {
        return literal->second;
    }
    if (std::optional<std::string> value = names_.value_of(address)) {
        return *value;
    }
    u64 subject = origin.subject;
    std::string about = can_be_an_address(subject) ? name_of(subject) : std::to_string(subject);
    return about + " (" + origin.call + ' ' + std::to_string(origin.detail) + ')';
}

std::string Portable::name_of(u64 subject) {
    auto name = names_.of(subject);
    is_complete_ &= name.has_value();
    return name.value_or("?");
}

void Portable::refer(u64 address, u64 subject, Bytes name) {
    u32 details[] = {names_.detail(subject), names_.detail(subject, Remark::anonymous)};
    references_.addresses += bytes_at(&address, sizeof address);
    references_.details += bytes_at(details, sizeof details);
    references_.names += name.substr(0, name.find('\0'));
    references_.names += '\0';
}

std::string Portable::il_tokens() {
    std::string text;
    for (Operand operand : find_operands(root_il_)) {
        if (operand.kind == Operand::long_constant) {
            continue;
        }
        u32 token = load<u32>(&root_il_[operand.offset]);
        if (operand.kind == Operand::token) {
            text += names_.of(root_tokens_[token]).value_or("");
        } else if (auto literal = names_.literal(root_module_, token)) {
            text += quoted(*literal);
        }
        text += '\0';
    }
    return text;
}

} // namespace spmi
