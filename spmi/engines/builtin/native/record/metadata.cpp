#include "metadata.h"

#include <algorithm>
#include <initializer_list>
#include <map>

namespace spmi {
namespace {

void expect(bool condition) {
    if (!condition) {
        throw Malformed{"not a managed image"};
    }
}

// As rfind would, but that takes a byte at a time, and a name can lie megabytes after the start.
size_t signature_before(Bytes memory, size_t end) {
    constexpr Bytes kSignature("BSJB\1\0\1\0", 8);
    constexpr size_t kStep = 4096;
    while (end > 0) {
        size_t start = end - std::min(end, kStep);
        Bytes window = memory.substr(start, end - start + kSignature.size() - 1);
        if (window.find(kSignature) != Bytes::npos) {
            return start + window.rfind(kSignature);
        }
        end = start;
    }
    return Bytes::npos;
}

// Finds the streams of the metadata that `memory` starts with.
class Image {
public:
    explicit Image(Bytes memory) : memory_(memory) {
        u64 at = 16 + u64{get<u32>(12)};
        u16 count = get<u16>(at + 2);
        for (at += 4; count > 0; count--) {
            Bytes name = text(at + 8);
            streams_.emplace(name, get<u32>(at));
            size_ = std::max(size_, u64{get<u32>(at)} + get<u32>(at + 4));
            at += 8 + (name.size() + 4) / 4 * 4;
        }
        expect(size_ <= memory.size());
    }

    Bytes bytes() const { return memory_.substr(0, size_); }

    u64 stream(Bytes name) const {
        auto found = streams_.find(name);
        expect(found != streams_.end());
        return found->second;
    }

    template <class T> T get(u64 offset) const {
        expect(offset + sizeof(T) <= memory_.size());
        return load<T>(memory_.data() + offset);
    }

    u32 index(u64 offset, u64 width) const {
        return width == 2 ? get<u16>(offset) : get<u32>(offset);
    }

    Bytes text(u64 offset) const {
        size_t end = memory_.find('\0', offset);
        expect(end != Bytes::npos);
        return memory_.substr(offset, end - offset);
    }

private:
    Bytes memory_;
    std::map<Bytes, u64> streams_;
    u64 size_ = 0;
};

// Where each table starts. That depends on the width of every column before it.
struct Tables {
    static constexpr size_t kTypeRef = 0x01;
    static constexpr size_t kTypeDef = 0x02;
    static constexpr size_t kAssemblyRef = 0x23;

    explicit Tables(const Image& image) {
        u64 at = image.stream("#~");
        u8 wide_heaps = image.get<u8>(at + 6);
        u64 present = image.get<u64>(at + 8);
        at += 24;
        for (size_t table = 0; table < rows.size(); table++) {
            if ((present >> table & 1) != 0) {
                rows[table] = image.get<u32>(at);
                at += 4;
            }
        }
        text = wide_heaps & 1 ? 4 : 2;
        guid = wide_heaps & 2 ? 4 : 2;
        blob = wide_heaps & 4 ? 4 : 2;
        scope = coded(2, {0x00, 0x1a, 0x23, 0x01});
        widths = row_widths();
        for (size_t table = 0; table <= kAssemblyRef; table++) {
            starts[table] = at;
            at += rows[table] * widths[table];
        }
    }

    u64 row(size_t table, u64 number) const { return starts[table] + number * widths[table]; }

    u64 coded(int tag_bits, std::initializer_list<int> tables) const {
        auto is_large = [&](int table) { return rows[table] >> (16 - tag_bits) != 0; };
        return std::any_of(tables.begin(), tables.end(), is_large) ? 4 : 2;
    }

    std::array<u64, kAssemblyRef + 1> row_widths() const {
        auto in = [&](int table) { return coded(0, {table}); };
        u64 type = coded(2, {0x02, 0x01, 0x1b});
        u64 attributed =
            coded(5, {0x06, 0x04, 0x01, 0x02, 0x08, 0x09, 0x0a, 0x00, 0x0e, 0x17, 0x14,
                      0x11, 0x1a, 0x1b, 0x20, 0x23, 0x26, 0x27, 0x28, 0x2a, 0x2c, 0x2b});
        return {
            2 + text + 3 * guid,                                    // Module
            scope + 2 * text,                                       // TypeRef
            4 + 2 * text + type + in(0x04) + in(0x06),              // TypeDef
            in(0x04),                                               // FieldPtr
            2 + text + blob,                                        // Field
            in(0x06),                                               // MethodPtr
            8 + text + blob + in(0x08),                             // MethodDef
            in(0x08),                                               // ParamPtr
            4 + text,                                               // Param
            in(0x02) + type,                                        // InterfaceImpl
            coded(3, {0x02, 0x01, 0x1a, 0x06, 0x1b}) + text + blob, // MemberRef
            2 + coded(2, {0x04, 0x08, 0x17}) + blob,                // Constant
            attributed + coded(3, {0x06, 0x0a}) + blob,             // CustomAttribute
            coded(1, {0x04, 0x08}) + blob,                          // FieldMarshal
            2 + coded(2, {0x02, 0x06, 0x20}) + blob,                // DeclSecurity
            6 + in(0x02),                                           // ClassLayout
            4 + in(0x04),                                           // FieldLayout
            blob,                                                   // StandAloneSig
            in(0x02) + in(0x14),                                    // EventMap
            in(0x14),                                               // EventPtr
            2 + text + type,                                        // Event
            in(0x02) + in(0x17),                                    // PropertyMap
            in(0x17),                                               // PropertyPtr
            2 + text + blob,                                        // Property
            2 + in(0x06) + coded(1, {0x14, 0x17}),                  // MethodSemantics
            in(0x02) + 2 * coded(1, {0x06, 0x0a}),                  // MethodImpl
            text,                                                   // ModuleRef
            blob,                                                   // TypeSpec
            2 + coded(1, {0x04, 0x06}) + text + in(0x1a),           // ImplMap
            4 + in(0x04),                                           // FieldRVA
            8,                                                      // EncLog
            4,                                                      // EncMap
            16 + blob + 2 * text,                                   // Assembly
            4,                                                      // AssemblyProcessor
            12,                                                     // AssemblyOS
            12 + 2 * blob + 2 * text,                               // AssemblyRef
        };
    }

    std::array<u32, 64> rows{};
    std::array<u64, kAssemblyRef + 1> widths{};
    std::array<u64, kAssemblyRef + 1> starts{};
    u64 text, guid, blob, scope;
};

u32 compressed_number(Reader& in) {
    u32 value = in.get<u8>();
    int more = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;
    value &= more == 0 ? 0x7f : 0x3f;
    for (; more > 0; more--) {
        value = value << 8 | in.get<u8>();
    }
    return value;
}

// Goes through signatures, and hands each piece to `Visit`: a plain number, or a type's token.
template <class Visit> class SignatureWalk {
public:
    SignatureWalk(Reader signature, Visit visit) : in_(signature), visit_(visit) {}

    void method() {
        if ((number() & 0x10) != 0) { // it is generic
            number();
        }
        types(number() + 1);
    }

    void instantiation() {
        number();
        types(number());
    }

    void type() {
        switch (number()) {
        case 0x1f: // a modifier, required or optional. The runtime loads nothing for it.
        case 0x20:
            compressed_number(in_);
            [[fallthrough]];
        case 0x0f: // a pointer, a reference, a vector, the start of optional parameters
        case 0x10:
        case 0x1d:
        case 0x41:
            return type();
        case 0x11: // a struct, a class
        case 0x12:
            return visit_(compressed_number(in_), true);
        case 0x13: // a parameter of a generic type or method
        case 0x1e:
            number();
            return;
        case 0x14: // an array: its rank, then a list of sizes and one of bounds
            type();
            number();
            for (int list = 0; list < 2; list++) {
                for (u32 count = number(); count > 0; count--) {
                    number();
                }
            }
            return;
        case 0x15: // an instantiation
            type();
            return types(number());
        case 0x1b: // a function pointer
            return method();
        }
    }

private:
    u32 number() {
        u32 value = compressed_number(in_);
        visit_(value, false);
        return value;
    }

    void types(u32 count) {
        for (; count > 0; count--) {
            type();
        }
    }

    Reader in_;
    Visit visit_;
};

std::optional<Metadata> read_metadata(Bytes memory) try {
    Image image(memory);
    Tables tables(image);
    Metadata metadata;
    metadata.bytes = image.bytes();
    metadata.version_address = address_of(memory.data()) + image.stream("#GUID");
    metadata.version = image.get<Guid>(image.stream("#GUID")); // compilers put the MVID first
    u64 strings = metadata.strings = image.stream("#Strings");
    metadata.text_index_width = tables.text;
    metadata.type_definitions = {tables.row(Tables::kTypeDef, 0) + 4,
                                 tables.widths[Tables::kTypeDef]};
    metadata.type_references = {tables.row(Tables::kTypeRef, 0) + tables.scope,
                                tables.widths[Tables::kTypeRef]};
    for (u32 row = 0; row < tables.rows[Tables::kAssemblyRef]; row++) {
        u64 name = tables.row(Tables::kAssemblyRef, row) + 12 + tables.blob;
        metadata.assemblies.emplace_back(image.text(strings + image.index(name, tables.text)));
    }
    auto& scopes = metadata.type_scopes;
    for (u32 row = 0; row < tables.rows[Tables::kTypeRef]; row++) {
        u32 scope = image.index(tables.row(Tables::kTypeRef, row), tables.scope);
        bool is_nested = scope % 4 == 3 && scope / 4 - 1 < scopes.size();
        scopes.push_back(is_nested ? scopes[scope / 4 - 1] : scope % 4 == 2 ? scope / 4 : 0);
    }
    return metadata;
} catch (const Malformed&) {
    return std::nullopt;
}

} // namespace

std::optional<Metadata> Metadata::around(Bytes memory, size_t offset) {
    for (size_t start = offset; (start = signature_before(memory, start)) != Bytes::npos;) {
        std::optional<Metadata> metadata = read_metadata(memory.substr(start));
        if (metadata && offset - start < metadata->bytes.size()) {
            return metadata;
        }
    }
    return std::nullopt;
}

Reader Metadata::reader_at(u64 address) const {
    return Reader(bytes.substr(address - address_of(bytes.data())));
}

std::vector<Bytes> Metadata::assemblies_of(u64 address) const {
    std::vector<Bytes> found;
    auto visit = [&](u32 token, bool is_token) {
        if (is_token && token % 4 == 1 && token / 4 - 1 < type_scopes.size()) {
            if (u32 row = type_scopes[token / 4 - 1]; row - 1 < assemblies.size()) {
                found.push_back(assemblies[row - 1]);
            }
        }
    };
    SignatureWalk(reader_at(address), visit).type();
    return found;
}

void Metadata::spell(Signature kind, u64 address, std::string& out) const {
    auto visit = [&](u32 value, bool is_token) {
        if (is_token) {
            spell_token(value, out);
        } else {
            out += static_cast<char>(value);
        }
    };
    SignatureWalk walk(reader_at(address), visit);
    switch (kind) {
    case Signature::type:
        return walk.type();
    case Signature::method:
        return walk.method();
    case Signature::instantiation:
        return walk.instantiation();
    }
}

// A compiler numbers the types that it generates, and an edit elsewhere moves those numbers.
void Metadata::spell_token(u32 token, std::string& out) const {
    if (token % 4 > 1 || token < 4) {
        return;
    }
    const NameColumn& column = token % 4 == 0 ? type_definitions : type_references;
    Reader row = reader_at(address_of(bytes.data()));
    row.take(column.start + (token / 4 - 1) * column.row_width);
    for (int part = 0; part < 2; part++) { // the name, and the namespace
        u64 index = text_index_width == 2 ? row.get<u16>() : row.get<u32>();
        expect(strings + index < bytes.size());
        Bytes text = bytes.substr(strings + index);
        text = text.substr(0, text.find('\0'));
        bool is_generated = text.find_first_of("<@$") != Bytes::npos;
        out += is_generated ? Bytes("<>") : text;
    }
}

} // namespace spmi
