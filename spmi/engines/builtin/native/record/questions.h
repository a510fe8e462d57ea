// Questions of the recorder's own that take more than one call, or some care.
#pragma once

#include "printing.h"

#include <vector>

namespace spmi {

template <class Call> void print(void* runtime, Call& call) {
    call.forward(runtime);
}

// These two kinds have no method table. Some builds of the runtime crash for want of one, and the
// others give this name.
inline void print(void* runtime, jit_info::printClassName& call) {
    u32 kind = ask(runtime, jit_info::asCorInfoType{call.cls}) & cor_info_type::MASK;
    if (kind == cor_info_type::BYREF || kind == cor_info_type::VAR) {
        print_to_fit(call, "(dynamicClass)");
    } else {
        call.forward(runtime);
    }
}

template <class Call> Bytes print_whole(void* runtime, u64 handle, Buffer& out) {
    u64 required = 256;
    Call call{handle, nullptr, 0, &required};
    while (call.bufferSize < required) {
        out.truncate();
        call.bufferSize = required;
        call.buffer = reinterpret_cast<u8*>(out.extend(required));
        print(runtime, call);
    }
    out.truncate(call.ret);
    return out.view();
}

// It is cut to fit `buffer`.
template <size_t kSize> Bytes class_name(void* runtime, u64 cls, u8 (&buffer)[kSize]) {
    jit_info::printClassName call{cls, buffer, kSize};
    print(runtime, call);
    return bytes_at(buffer, call.ret);
}

inline std::vector<u64> type_arguments(const SIG_INFO& method) {
    std::vector<u64> arguments;
    for (u32 index = 0; method.methInst != nullptr && index < method.methInstCount; index++) {
        arguments.push_back(load<u64>(method.methInst + index * sizeof(u64)));
    }
    return arguments;
}

} // namespace spmi
