#include "system/process.h"

#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <memory>
#include <stdexcept>
#include <sys/auxv.h>
#include <sys/uio.h>
#include <unistd.h>
#include <vector>

namespace spmi::os {
namespace {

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
        // The runtime maps /dev/zero for an image from memory.
        mapping.can_hold_an_image = slash != nullptr;
        if (match(mapping)) {
            return mapping;
        }
    }
    return {};
}

} // namespace

u32 process_id() {
    return getpid();
}

Bytes random_bytes() {
    return bytes_at(pointer_to<u8>(getauxval(AT_RANDOM)), 16);
}

void* load_library(const std::string& path) {
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr) {
        throw std::runtime_error(dlerror());
    }
    return library;
}

void* find_export(void* library, const char* name) {
    return dlsym(library, name);
}

std::string export_name(u64 address) {
    Dl_info found{};
    return dladdr(pointer_to<void>(address), &found) && found.dli_sname ? found.dli_sname : "";
}

Mapping mapping_around(u64 address) {
    return find_mapping(
        [&](const Mapping& mapping) { return mapping.start <= address && address < mapping.end; });
}

bool has_mapped(Bytes file_name) {
    auto is_that_file = [&](const Mapping& mapping) {
        return Bytes(mapping.path).substr(mapping.path.rfind('/') + 1) == file_name;
    };
    return !find_mapping(is_that_file).path.empty();
}

bool try_to_read(u64 address, void* to, size_t size) {
    iovec target{to, size};
    iovec source{pointer_to<void>(address), size};
    return process_vm_readv(getpid(), &target, 1, &source, 1, 0) >= 0;
}

void watch(Work work, Work on_throw, void* argument) {
    try {
        work(argument);
    } catch (...) {
        on_throw(argument);
        throw;
    }
}

bool survives(Work work, void* argument) {
    work(argument);
    return true;
}

} // namespace spmi::os
