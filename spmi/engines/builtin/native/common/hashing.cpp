#include "hashing.h"

#include <array>

namespace spmi {
namespace {

constexpr u64 kFirstMultiplier = 0x87c37b91114253d5;
constexpr u64 kSecondMultiplier = 0x4cf5ad432745937f;

u64 rotate_left(u64 value, int bits) {
    return value << bits | value >> (64 - bits);
}

u64 scramble_low(u64 word) {
    return rotate_left(word * kFirstMultiplier, 31) * kSecondMultiplier;
}

u64 scramble_high(u64 word) {
    return rotate_left(word * kSecondMultiplier, 33) * kFirstMultiplier;
}

u64 avalanche(u64 value) {
    value = (value ^ value >> 33) * 0xff51afd7ed558ccd;
    value = (value ^ value >> 33) * 0xc4ceb9fe1a85ec53;
    return value ^ value >> 33;
}

// Row n gives the effect of a byte that n more bytes follow, so a step takes a byte a row.
constexpr size_t kCrcStep = 16;
using CrcTable = std::array<std::array<u32, 256>, kCrcStep>;

constexpr CrcTable make_crc_table() {
    CrcTable table{};
    for (u32 byte = 0; byte < 256; byte++) {
        u32 crc = byte;
        for (size_t row = 0; row < kCrcStep; row++) {
            for (int bit = 0; bit < 8; bit++) {
                crc = (crc & 1) != 0 ? crc >> 1 ^ 0xedb88320 : crc >> 1;
            }
            table[row][byte] = crc;
        }
    }
    return table;
}

constexpr CrcTable kCrcTable = make_crc_table();

} // namespace

Hash128 stable_hash(Bytes bytes) {
    u64 low = 0;
    u64 high = 0;
    Bytes rest = bytes;
    for (; rest.size() >= 16; rest.remove_prefix(16)) {
        low ^= scramble_low(load<u64>(rest.data()));
        low = (rotate_left(low, 27) + high) * 5 + 0x52dce729;
        high ^= scramble_high(load<u64>(rest.data() + 8));
        high = (rotate_left(high, 31) + low) * 5 + 0x38495ab5;
    }
    char tail[16] = {};
    rest.copy(tail, sizeof tail);
    low ^= scramble_low(load<u64>(tail)) ^ bytes.size();
    high ^= scramble_high(load<u64>(tail + 8)) ^ bytes.size();
    low += high;
    high += low;
    low = avalanche(low);
    high = avalanche(high);
    low += high;
    return {low, high + low};
}

u32 crc32(Bytes bytes) {
    u32 crc = ~0u;
    for (; bytes.size() >= kCrcStep; bytes.remove_prefix(kCrcStep)) {
        u64 first = load<u64>(bytes.data()) ^ crc;
        u64 second = load<u64>(bytes.data() + 8);
        crc = 0;
#pragma GCC unroll 8
        for (size_t at = 0; at < 8; at++) {
            crc ^= kCrcTable[7 - at][static_cast<u8>(second >> 8 * at)];
        }
#pragma GCC unroll 8
        for (size_t at = 0; at < 8; at++) {
            crc ^= kCrcTable[15 - at][static_cast<u8>(first >> 8 * at)];
        }
    }
    for (char byte : bytes) {
        crc = kCrcTable[0][static_cast<u8>(crc ^ byte)] ^ crc >> 8;
    }
    return ~crc;
}

} // namespace spmi
