#pragma once

#include <dlfcn.h>

namespace spmi {

// The function that the loader's wrapper of this name stands in front of.
template <auto Wrapper> auto real(const char* name) {
    static decltype(Wrapper) function;
    if (function == nullptr) {
        function = reinterpret_cast<decltype(Wrapper)>(dlsym(RTLD_NEXT, name));
    }
    return function;
}

} // namespace spmi
