#include "hashing.h"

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

} // namespace spmi
