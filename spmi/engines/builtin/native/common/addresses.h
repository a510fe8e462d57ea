// The two ways in which the runtime gives the address of a callee. interface.h includes this after
// its structs.
#pragma once

namespace spmi {

inline u64 call_address(const CONST_LOOKUP* lookup) {
    return lookup != nullptr ? lookup->addr : 0;
}

inline bool is_cell(const CONST_LOOKUP* lookup) {
    return lookup != nullptr && lookup->accessType != access_type::VALUE;
}

inline void set_call_address(CONST_LOOKUP* lookup, u64 address, bool indirect) {
    if (lookup != nullptr) {
        lookup->accessType = indirect ? access_type::PVALUE : access_type::VALUE;
        lookup->addr = address;
    }
}

inline u64 call_address(u64 direct, const u64* cell) {
    return direct == 0 && cell != nullptr ? *cell : direct;
}

inline bool is_cell(u64 direct, const u64*) {
    return direct == 0;
}

inline void set_call_address(u64& direct, u64* cell, u64 address, bool indirect) {
    if (indirect && cell != nullptr) {
        *cell = address;
    } else {
        direct = address;
    }
}

} // namespace spmi
