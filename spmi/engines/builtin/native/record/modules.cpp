#include "modules.h"

#include "metadata.h"

#include <algorithm>
#include <cstdio>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <unistd.h>

namespace spmi {
namespace {

struct Mapping {
    u64 start = 0;
    u64 end = 0;
    std::string path;

    bool contains(u64 address) const { return start <= address && address < end; }
};

template <class Match> Mapping find_mapping(Match match) {
    std::unique_ptr<FILE, int (*)(FILE*)> maps(std::fopen("/proc/self/maps", "re"), std::fclose);
    std::vector<char> line(8192);
    Mapping mapping;
    while (maps && std::fgets(line.data(), static_cast<int>(line.size()), maps.get())) {
        char* rest = nullptr;
        mapping.start = std::strtoull(line.data(), &rest, 16);
        mapping.end = std::strtoull(rest + 1, &rest, 16);
        const char* slash = std::strchr(rest, '/');
        mapping.path = slash ? Bytes(slash, std::strcspn(slash, "\n")) : Bytes();
        if (match(mapping)) {
            return mapping;
        }
    }
    return {};
}

Mapping find_assembly(Bytes assembly) {
    std::string file = std::string(assembly) + ".dll";
    return find_mapping([&](const Mapping& mapping) {
        return Bytes(mapping.path).substr(mapping.path.rfind('/') + 1) == file;
    });
}

struct Module {
    Mapping mapping;
    std::optional<Metadata> metadata;
};

// Reading the list of mappings is slow, so every answer is kept.
struct Modules {
    const Module& at(u64 address, u64 handle) {
        for (auto [entry, end] = by_handle.equal_range(handle); entry != end; ++entry) {
            if (entry->second.mapping.contains(address)) {
                return entry->second;
            }
        }
        Mapping found = find_mapping([&](const Mapping& m) { return m.contains(address); });
        return by_handle.emplace(handle, Module{found, Metadata::read(found.path)})->second;
    }

    bool is_at_hand(Bytes assembly) {
        if (at_hand.find(assembly) != at_hand.end()) {
            return true;
        }
        std::string path = framework + std::string(assembly) + ".dll";
        if (access(path.c_str(), R_OK) != 0 && find_assembly(assembly).path.empty()) {
            return false;
        }
        at_hand.emplace(assembly);
        return true;
    }

    std::mutex lock;
    std::string framework;
    std::multimap<u64, Module> by_handle;
    std::map<std::string, Guid, std::less<>> versions;
    std::set<std::string, std::less<>> at_hand;
};

// Never destroyed: other threads still compile while the process exits.
Modules& modules() {
    static Modules* instance = new Modules;
    return *instance;
}

} // namespace

void locate_framework(Bytes file) {
    modules().framework = file.substr(0, file.rfind('/') + 1);
}

std::optional<Guid> module_version_at(u64 il_address, u64 module_handle) {
    std::lock_guard<std::mutex> guard(modules().lock);
    const auto& metadata = modules().at(il_address, module_handle).metadata;
    return metadata ? std::optional(metadata->version) : std::nullopt;
}

Guid module_version_of(Bytes assembly) {
    std::lock_guard<std::mutex> guard(modules().lock);
    auto& known = modules().versions;
    auto entry = known.find(assembly);
    if (entry == known.end()) {
        auto metadata = Metadata::read(find_assembly(assembly).path);
        entry = known.emplace(assembly, metadata ? metadata->version : Guid{}).first;
    }
    return entry->second;
}

bool needs_another_assembly(u64 type_address, u64 module_handle) {
    std::lock_guard<std::mutex> guard(modules().lock);
    const Module& module = modules().at(type_address, module_handle);
    if (!module.metadata) {
        return false;
    }
    std::vector<Bytes> assemblies;
    try {
        Reader signature(bytes_at(pointer_to<u8>(type_address), module.mapping.end - type_address));
        module.metadata->add_assemblies_of(signature, assemblies);
    } catch (const Malformed&) {
        return true;
    }
    auto is_at_hand = [](Bytes assembly) { return modules().is_at_hand(assembly); };
    return !std::all_of(assemblies.begin(), assemblies.end(), is_at_hand);
}

} // namespace spmi
