#include "module_version.h"

#include "file.h"

#include <cstdio>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace spmi {
namespace {

// Follows ECMA-335, II.24 and II.25, from the PE headers to the metadata's #GUID heap.
class Image {
public:
    explicit Image(const std::string& path) : file_(path.c_str(), O_RDONLY | O_NONBLOCK) {}

    Guid module_version() {
        u64 pe = get<u32>(0x3c);
        expect(get<u16>(0) == 0x5a4d && get<u32>(pe) == 0x4550);
        u64 optional_header = pe + 24;
        section_count_ = get<u16>(pe + 6);
        sections_ = optional_header + get<u16>(pe + 20);
        u64 directories = optional_header + (get<u16>(optional_header) == 0x20b ? 112 : 96);
        u64 cli_header = file_offset(get<u32>(directories + 14 * 8));
        u64 metadata = file_offset(get<u32>(cli_header + 8));
        expect(get<u32>(metadata) == 0x424a5342);

        u64 at = metadata + 16 + get<u32>(metadata + 12);
        u16 streams = get<u16>(at + 2);
        for (at += 4; streams > 0; streams--) {
            auto name = get<std::array<char, 32>>(at + 8);
            size_t length = strnlen(name.data(), name.size());
            if (Bytes(name.data(), length) == "#GUID") {
                return get<Guid>(metadata + get<u32>(at)); // compilers put the MVID first
            }
            at += 8 + (length + 4) / 4 * 4;
        }
        throw Malformed{"no #GUID heap"};
    }

private:
    static void expect(bool condition) {
        if (!condition) {
            throw Malformed{"not a managed image"};
        }
    }

    template <class T> T get(u64 offset) {
        T value;
        expect(file_.read_at(offset, &value, sizeof value));
        return value;
    }

    u64 file_offset(u32 address) {
        for (u64 section = sections_; section < sections_ + 40 * section_count_; section += 40) {
            u32 inside = address - get<u32>(section + 12);
            if (inside < get<u32>(section + 16)) {
                return u64{get<u32>(section + 20)} + inside;
            }
        }
        throw Malformed{"an address in no section"};
    }

    File file_;
    u64 sections_ = 0;
    u64 section_count_ = 0;
};

struct Mapping {
    u64 start = 0;
    u64 end = 0;
    std::optional<Guid> version;

    bool contains(u64 address) const { return start <= address && address < end; }
};

std::optional<Guid> read_version(const std::string& path) {
    try {
        return Image(path).module_version();
    } catch (const Malformed&) {
        return std::nullopt;
    }
}

template <class Match> Mapping find_mapping(Match match) {
    std::unique_ptr<FILE, int (*)(FILE*)> maps(std::fopen("/proc/self/maps", "re"), std::fclose);
    std::vector<char> line(8192);
    while (maps && std::fgets(line.data(), static_cast<int>(line.size()), maps.get())) {
        Mapping mapping;
        char* rest = nullptr;
        mapping.start = std::strtoull(line.data(), &rest, 16);
        mapping.end = std::strtoull(rest + 1, &rest, 16);
        const char* slash = std::strchr(rest, '/');
        Bytes path = slash ? Bytes(slash, std::strcspn(slash, "\n")) : Bytes();
        if (match(mapping, path)) {
            mapping.version = read_version(std::string(path));
            return mapping;
        }
    }
    return {};
}

struct Cache {
    std::mutex lock;
    std::multimap<u64, Mapping> by_module;
    std::map<std::string, Guid, std::less<>> by_assembly;
};

// Never destroyed: other threads still compile while the process exits.
Cache& cache() {
    static Cache* instance = new Cache;
    return *instance;
}

} // namespace

std::optional<Guid> module_version_at(u64 il_address, u64 module_handle) {
    std::lock_guard<std::mutex> guard(cache().lock);
    auto& known = cache().by_module;
    for (auto [entry, end] = known.equal_range(module_handle); entry != end; ++entry) {
        if (entry->second.contains(il_address)) {
            return entry->second.version;
        }
    }
    auto holds_il = [&](const Mapping& mapping, Bytes) { return mapping.contains(il_address); };
    return known.emplace(module_handle, find_mapping(holds_il))->second.version;
}

Guid module_version_of(Bytes assembly) {
    std::lock_guard<std::mutex> guard(cache().lock);
    auto& known = cache().by_assembly;
    auto entry = known.find(assembly);
    if (entry == known.end()) {
        std::string file = std::string(assembly) + ".dll";
        auto is_named = [&](const Mapping&, Bytes path) {
            return path.substr(path.rfind('/') + 1) == file;
        };
        entry = known.emplace(assembly, find_mapping(is_named).version.value_or(Guid{})).first;
    }
    return entry->second;
}

} // namespace spmi
