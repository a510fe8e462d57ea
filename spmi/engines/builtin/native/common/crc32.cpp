#include "hashing.h"

#include <array>
#include <immintrin.h>

namespace spmi {
namespace {

// Polynomials over GF(2) are bit-reversed, as in zlib: the top bit of a u32 is the constant term.
constexpr u32 times_x(u32 remainder, unsigned power) {
    for (; power > 0; power--) {
        remainder = (remainder & 1) != 0 ? remainder >> 1 ^ 0xedb88320 : remainder >> 1;
    }
    return remainder;
}

constexpr std::array<u32, 256> make_crc_table() {
    std::array<u32, 256> table{};
    for (u32 byte = 0; byte < table.size(); byte++) {
        table[byte] = times_x(byte, 8);
    }
    return table;
}

u32 crc_by_table(u32 crc, Bytes bytes) {
    static constexpr auto table = make_crc_table();
    for (char byte : bytes) {
        crc = table[static_cast<u8>(crc ^ byte)] ^ crc >> 8;
    }
    return crc;
}

constexpr size_t kLaneBytes = sizeof(__m128i);
constexpr size_t kLanes = 4;

// Carries `lane` over kBits bits without changing its remainder, and adds it to the 16 bytes there.
// A product of reversed operands comes out 33 places too high, which the powers make up for.
template <unsigned kBits> [[gnu::target("pclmul")]] __m128i fold(__m128i lane, const void* there) {
    constexpr u32 kOne = 0x80000000;
    constexpr u32 kForFirstHalf = times_x(kOne, kBits + 64 - 33);
    constexpr u32 kForSecondHalf = times_x(kOne, kBits - 33);
    __m128i factors = _mm_set_epi64x(kForSecondHalf, kForFirstHalf);
    return _mm_clmulepi64_si128(lane, factors, 0x00) ^ _mm_clmulepi64_si128(lane, factors, 0x11) ^
           _mm_loadu_si128(static_cast<const __m128i*>(there));
}

// Folds the input into 16 bytes that have the same remainder.
[[gnu::target("pclmul")]] u32 crc_by_folding(u32 crc, Bytes bytes) {
    __m128i lanes[kLanes];
    std::memcpy(lanes, bytes.data(), sizeof lanes);
    lanes[0] ^= _mm_set_epi64x(0, crc);
    bytes.remove_prefix(sizeof lanes);
    for (; bytes.size() >= sizeof lanes; bytes.remove_prefix(sizeof lanes)) {
#pragma GCC unroll 4
        for (size_t index = 0; index < kLanes; index++) {
            lanes[index] = fold<8 * sizeof lanes>(lanes[index], &bytes[index * kLaneBytes]);
        }
    }
    __m128i sum = lanes[0];
    for (size_t index = 1; index < kLanes; index++) {
        sum = fold<8 * kLaneBytes>(sum, &lanes[index]);
    }
    return crc_by_table(crc_by_table(0, bytes_at(&sum, sizeof sum)), bytes);
}

} // namespace

u32 crc32(Bytes bytes) {
    bool folds = bytes.size() >= kLanes * kLaneBytes && __builtin_cpu_supports("pclmul");
    return ~(folds ? crc_by_folding : crc_by_table)(~0u, bytes);
}

} // namespace spmi
