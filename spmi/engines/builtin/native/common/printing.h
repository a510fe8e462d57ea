// The four print calls depend on the size of the caller's buffer. Their whole text is stored once
// for each handle, and cut to fit on both sides.
#pragma once

#include "interface.h"

#include <algorithm>

namespace spmi {

template <class Call>
constexpr bool kPrints = std::is_same_v<Call, jit_info::printClassName> ||
                         std::is_same_v<Call, jit_info::printMethodName> ||
                         std::is_same_v<Call, jit_info::printFieldName> ||
                         std::is_same_v<Call, jit_info::printObjectDescription>;

template <class Call> u64 printed_handle(const Call& call) {
    [[maybe_unused]] const auto& [handle, buffer, size, required, written] = call;
    return handle;
}

inline Bytes build_print_key(u8 slot, u64 handle, Buffer& key) {
    key.truncate();
    key.put(slot);
    key.put(handle);
    return key.view();
}

template <class Call> void print_to_fit(Call& call, Bytes text) {
    if (call.buffer != nullptr && call.bufferSize > 0) {
        call.ret = text.copy(reinterpret_cast<char*>(call.buffer), call.bufferSize - 1);
        call.buffer[call.ret] = '\0';
    }
    if (call.requiredSize != nullptr) {
        *call.requiredSize = text.size() + 1;
    }
}

} // namespace spmi
