#include "jit_library.h"

#include "file.h"
#include "system/process.h"

#include <stdexcept>
#include <vector>

namespace spmi {
namespace {

u64 hash_of_file(const std::string& path) {
    File file(path.c_str(), os::Access::read);
    Buffer sums;
    std::vector<char> block(64 << 10);
    for (u64 offset = 0;; offset += block.size()) {
        i64 size = os::read_at(file.handle(), offset, block.data(), block.size());
        if (size <= 0) {
            break;
        }
        sums.put(crc32(bytes_at(block.data(), size)));
    }
    return stable_hash(sums.view()).low;
}

} // namespace

JitLibrary::JitLibrary(const std::string& path) {
    void* library = os::load_library(path);
    startup_ = reinterpret_cast<decltype(startup_)>(os::find_export(library, "jitStartup"));
    get_jit_ = reinterpret_cast<decltype(get_jit_)>(os::find_export(library, "getJit"));
    if (startup_ == nullptr || get_jit_ == nullptr) {
        throw std::runtime_error("it does not export jitStartup and getJit");
    }
    hash_ = hash_of_file(path);
}

Guid JitLibrary::guid() const {
    Guid guid{};
    if (void* jit = compiler()) {
        compiler::getVersionIdentifier{guid.data()}.forward(jit);
    }
    return guid;
}

} // namespace spmi
