#include "modules.h"

#include "metadata.h"
#include "system/process.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <map>
#include <mutex>
#include <set>
#include <utility>

namespace spmi {
namespace {

constexpr u64 kPageBytes = 4096;

struct Module {
    Metadata metadata;
    bool is_permanent;
    u64 seen_in = 0; // a compilation's number

    // After an unload, another build can come to lie at the same place, or nothing at all.
    bool is_still_there(u64 compilation) {
        if (is_permanent || std::exchange(seen_in, compilation) == compilation) {
            return true;
        }
        Guid now{};
        if (!os::try_to_read(metadata.version_address, now.data(), now.size())) {
            return errno != EFAULT;
        }
        return now == metadata.version;
    }
};

// Reading the list of mappings is slow, so every answer is kept.
struct Modules {
    // That which holds this address. Null for a generated module.
    const Metadata* around(u64 address) {
        if (auto known = by_end.upper_bound(address);
            known != by_end.end() && address_of(known->second.metadata.bytes.data()) <= address) {
            if (known->second.is_still_there(compilations)) {
                return &known->second.metadata;
            }
            by_end.erase(known);
        }
        return heap_pages.count(address / kPageBytes) > 0 ? nullptr : discover(address);
    }

    const Metadata* discover(u64 address) {
        os::Mapping mapping = os::mapping_around(address);
        Bytes memory = bytes_at(pointer_to<char>(mapping.start), mapping.end - mapping.start);
        std::optional<Metadata> metadata;
        if (mapping.can_hold_an_image) {
            metadata = Metadata::around(memory, address - mapping.start);
        }
        if (!metadata) {
            heap_pages.insert(address / kPageBytes);
            return nullptr;
        }
        u64 start = address_of(metadata->bytes.data());
        u64 end = start + metadata->bytes.size();
        by_end.erase(by_end.upper_bound(start), by_end.upper_bound(end));
        bool is_permanent =
            !framework.empty() && Bytes(mapping.path).substr(0, framework.size()) == framework;
        return &by_end.emplace(end, Module{*metadata, is_permanent}).first->second.metadata;
    }

    bool is_loaded(Bytes assembly) {
        if (loaded.find(assembly) == loaded.end() &&
            os::has_mapped(std::string(assembly) + ".dll")) {
            loaded.emplace(assembly);
        }
        return loaded.find(assembly) != loaded.end();
    }

    std::mutex lock;
    std::atomic<u64> compilations = 0;
    std::string framework;
    std::map<u64, Module> by_end;
    std::set<u64> heap_pages;
    std::set<std::string, std::less<>> loaded;
};

// Never destroyed: other threads still compile while the process exits.
Modules& modules() {
    static Modules* instance = new Modules;
    return *instance;
}

} // namespace

void locate_framework(u64 address) {
    std::string path = os::mapping_around(address).path;
    modules().framework = path.substr(0, path.find_last_of("/\\") + 1);
}

void note_new_compilation() {
    modules().compilations++;
}

std::optional<Guid> module_version_of(const char* assembly_name) {
    std::lock_guard<std::mutex> guard(modules().lock);
    const Metadata* metadata =
        assembly_name ? modules().around(address_of(assembly_name)) : nullptr;
    return metadata ? std::optional(metadata->version) : std::nullopt;
}

bool needs_another_assembly(u64 type_address) {
    std::lock_guard<std::mutex> guard(modules().lock);
    const Metadata* metadata = modules().around(type_address);
    if (metadata == nullptr) {
        return false; // generated code can only refer to what is loaded
    }
    std::vector<Bytes> assemblies;
    try {
        assemblies = metadata->assemblies_of(type_address);
    } catch (const Malformed&) {
        return true;
    }
    auto is_loaded = [](Bytes assembly) { return modules().is_loaded(assembly); };
    return !std::all_of(assemblies.begin(), assemblies.end(), is_loaded);
}

void spell_signature(Signature kind, u64 address, std::string& out) {
    std::lock_guard<std::mutex> guard(modules().lock);
    try {
        if (const Metadata* metadata = address != 0 ? modules().around(address) : nullptr) {
            metadata->spell(kind, address, out);
        }
    } catch (const Malformed&) {
        // The JIT will have its own say about that.
    }
}

} // namespace spmi
