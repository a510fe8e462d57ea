// Integer names, and access to memory that may be unaligned or known only by its address.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace spmi {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i64 = std::int64_t;
using Bytes = std::string_view;

template <class T> T load(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <class T> void store(void* to, const T& value) {
    std::memcpy(to, &value, sizeof value);
}

inline Bytes bytes_at(const void* data, size_t size) {
    return {static_cast<const char*>(data), size};
}

template <class T> u64 address_of(T* pointer) {
    return reinterpret_cast<u64>(pointer);
}

inline bool can_be_an_address(u64 value) {
    return value >= u64{1} << 32 && value < u64{1} << 47;
}

// For a number that the runtime did not hand out as an address: where the heap and mappings are.
inline bool looks_like_an_address(u64 value) {
    return value >= u64{5} << 44 && value < u64{1} << 47;
}

template <class T> T* pointer_to(u64 address) {
    return reinterpret_cast<T*>(address);
}

} // namespace spmi
