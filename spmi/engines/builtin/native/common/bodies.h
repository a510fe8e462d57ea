// The IL that the runtime gives for a method.
#pragma once

#include "il.h"
#include "interface.h"

namespace spmi {

inline bool is_generated(u64 module) {
    return (module & module_handle::DYNAMIC_BIT) != 0;
}

inline bool is_generated(const METHOD_INFO& method) {
    return is_generated(method.scope);
}

inline Bytes il_of(const METHOD_INFO& method) {
    return bytes_at(method.ILCode, method.ILCode ? method.ILCodeSize : 0);
}

// A hash that is the same in every build and process, unless the instructions differ.
inline u64 shape_of(const METHOD_INFO& method) {
    return stable_hash(portable_il(il_of(method), is_generated(method))).low;
}

} // namespace spmi
