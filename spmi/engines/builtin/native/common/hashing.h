#pragma once

#include "bytes.h"

namespace spmi {

struct Hash128 {
    u64 low;
    u64 high;
};

// MurmurHash3, x64 128-bit form, seed 0. Keys and digests on disk depend on it.
Hash128 stable_hash(Bytes bytes);

// The CRC-32 of zlib, so that Python can check it with its standard library.
u32 crc32(Bytes bytes);

constexpr u64 kOddMultiplier = 0x9e3779b97f4a7c15;

// For tables in memory only.
inline u32 quick_hash(Bytes bytes) {
    auto mix = [](u64 state, u64 word) {
        state = (state ^ word) * kOddMultiplier;
        return state ^ (state >> 32);
    };
    u64 state = bytes.size();
    if (bytes.size() < 8) {
        for (char byte : bytes) {
            state = state << 8 | static_cast<u8>(byte);
        }
        return static_cast<u32>(mix(0, state));
    }
    for (size_t at = 0; at + 8 < bytes.size(); at += 8) {
        state = mix(state, load<u64>(bytes.data() + at));
    }
    return static_cast<u32>(mix(state, load<u64>(bytes.data() + bytes.size() - 8)));
}

} // namespace spmi
