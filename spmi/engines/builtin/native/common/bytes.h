// Byte strings: an append-only buffer, and a reader that checks every access.
#pragma once

#include "types.h"

#include <cstdlib>
#include <new>

namespace spmi {

// Thrown when stored data does not follow the format.
struct Malformed {
    const char* reason;
};

// Most keys and answers are a few words long, and a call of memcmp would cost more than they do.
[[gnu::always_inline]] inline bool are_equal(Bytes left, Bytes right) {
    size_t size = left.size();
    if (size != right.size()) {
        return false;
    }
    if (size < sizeof(u64)) {
        for (size_t at = 0; at < size; at++) {
            if (left[at] != right[at]) {
                return false;
            }
        }
        return true;
    }
    size_t last = size - sizeof(u64);
    for (size_t at = 0; at < last; at += sizeof(u64)) {
        if (load<u64>(left.data() + at) != load<u64>(right.data() + at)) {
            return false;
        }
    }
    return load<u64>(left.data() + last) == load<u64>(right.data() + last);
}

class Buffer {
public:
    // Holds a buffer's bytes in place of the heap.
    struct Memory {
        // Keeps the content. Null if there is no room.
        virtual void* resize(size_t capacity) = 0;
    };

    explicit Buffer(size_t capacity = 256, Memory* memory = nullptr) : memory_(memory) {
        grow(capacity);
    }
    ~Buffer() {
        if (memory_ == nullptr) {
            std::free(data_);
        }
    }
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;

    char* data() { return data_; }
    size_t size() const { return size_; }
    Bytes view() const { return {data_, size_}; }
    void truncate(size_t size = 0) { size_ = size; }

    // Appends `count` undefined bytes, and returns their address.
    [[gnu::always_inline]] char* extend(size_t count) {
        if (count > capacity_ - size_) {
            grow(count);
        }
        char* end = data_ + size_;
        size_ += count;
        return end;
    }

    template <class T> [[gnu::always_inline]] void put(const T& value) {
        store(extend(sizeof value), value);
    }

    void append(Bytes bytes) {
        if (!bytes.empty()) {
            std::memcpy(extend(bytes.size()), bytes.data(), bytes.size());
        }
    }

    void put_varint(u64 value) {
        for (; value >= 0x80; value >>= 7) {
            put(static_cast<u8>(value | 0x80));
        }
        put(static_cast<u8>(value));
    }

    void put_counted(Bytes bytes) {
        put_varint(bytes.size());
        append(bytes);
    }

private:
    [[gnu::noinline]] void grow(size_t count) {
        size_t capacity = 2 * capacity_ + count;
        void* data = memory_ ? memory_->resize(capacity) : std::realloc(data_, capacity);
        if (data == nullptr) {
            throw std::bad_alloc();
        }
        data_ = static_cast<char*>(data);
        capacity_ = capacity;
    }

    Memory* memory_;
    char* data_ = nullptr;
    size_t size_ = 0;
    size_t capacity_ = 0;
};

class Reader {
public:
    explicit Reader(Bytes bytes) : rest_(bytes) {}

    bool done() const { return rest_.empty(); }
    Bytes rest() const { return rest_; }

    [[gnu::always_inline]] Bytes take(size_t count) {
        if (count > rest_.size()) {
            overrun();
        }
        Bytes taken(rest_.data(), count);
        rest_.remove_prefix(count);
        return taken;
    }

    template <class T> T get() { return load<T>(take(sizeof(T)).data()); }

    [[gnu::always_inline]] u64 get_varint() {
        u8 first = get<u8>();
        if (__builtin_expect(first < 0x80, 1)) {
            return first;
        }
        Varint high = read_varint(rest_);
        rest_.remove_prefix(high.size);
        return high.value << 7 | (first & 0x7f);
    }

    [[gnu::always_inline]] Bytes get_counted() { return take(get_varint()); }

private:
    struct Varint {
        u64 value;
        size_t size;
    };

    // Apart and static, so that the usual case is short and keeps its Reader in registers.
    [[gnu::noinline]] static Varint read_varint(Bytes bytes) {
        constexpr size_t kLongest = 9;
        u64 value = 0;
        for (size_t at = 0; at < bytes.size() && at < kLongest; at++) {
            u8 byte = bytes[at];
            value |= static_cast<u64>(byte & 0x7f) << 7 * at;
            if (byte < 0x80) {
                return {value, at + 1};
            }
        }
        overrun();
    }

    [[noreturn, gnu::noinline]] static void overrun() {
        throw Malformed{"a field runs past the end of its record"};
    }

    Bytes rest_;
};

} // namespace spmi
