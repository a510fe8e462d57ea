#include "jit_library.h"

#include <dlfcn.h>
#include <stdexcept>

namespace spmi {

JitLibrary::JitLibrary(const std::string& path) {
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr) {
        throw std::runtime_error(dlerror());
    }
    startup_ = reinterpret_cast<decltype(startup_)>(dlsym(library, "jitStartup"));
    get_jit_ = reinterpret_cast<decltype(get_jit_)>(dlsym(library, "getJit"));
    if (startup_ == nullptr || get_jit_ == nullptr) {
        throw std::runtime_error("it does not export jitStartup and getJit");
    }
}

Guid JitLibrary::guid() const {
    Guid guid{};
    if (void* jit = compiler()) {
        compiler::getVersionIdentifier{guid.data()}.forward(jit);
    }
    return guid;
}

bool is_output_option(Bytes name) {
    for (Bytes part : {"Disasm", "Dump", "File", "Csv", "JitTimeLog"}) {
        if (name.find(part) != Bytes::npos) {
            return true;
        }
    }
    return false;
}

} // namespace spmi
