// How arguments become keys and outputs become answers. The generated calls are built from these.
#pragma once

#include "hashing.h"
#include "vtable.h"

#include <algorithm>
#include <array>
#include <type_traits>

namespace spmi {

using Guid = std::array<u8, 16>;

enum class Kind { query, process_query, notify, output, special };

// What it means when two recordings have other answers to one question.
enum class Cause : char {
    none,
    edit = 'e',
    declaration = 'd',
    layout = 'l',
    jit = 'j',
    value = 'v',
    profile = 'p',
    order = 'o',
};

// What a parameter or a result stands for.
enum class Sort { number, type, method, field };

// Keys are built field by field, because padding and the JIT's own addresses differ on replay.
class KeyWriter {
public:
    explicit KeyWriter(Buffer& out) : out_(out) {}

    template <class T> [[gnu::always_inline]] void value(T scalar) {
        out_.put(scalar);
        mix((u64)scalar);
    }

    void value(const char* text) { content(text, text ? std::strlen(text) + 1 : 0); }

    void content(const void* data, size_t size) {
        if (data == nullptr || size == 0) {
            return value(u8{0});
        }
        out_.put_counted(bytes_at(data, size));
        mix(quick_hash(bytes_at(data, size)));
    }

    // Equal for equal keys. It comes from the fields, as reading back what was just written stalls.
    u32 hash() const { return static_cast<u32>(state_ >> 32); }

    // A null pointer can change what a call means.
    template <class... Pointers> void presence(Pointers... pointers) {
        unsigned bits = 0;
        ((bits = bits << 1 | (pointers != nullptr)), ...);
        value(static_cast<u8>(bits));
    }

    void keys(const u8* bytes, size_t count) { content(bytes, count); }

    template <class T> void keys(const T* items, size_t count) {
        for (size_t index = 0; items && index < count; index++) {
            items[index].key(*this);
        }
    }

    template <class T> void heads(const T* items, size_t count) {
        for (size_t index = 0; items && index < count; index++) {
            items[index].head(*this);
        }
    }

private:
    void mix(u64 word) { state_ = (state_ ^ state_ >> 32 ^ word) * kOddMultiplier; }

    Buffer& out_;
    u64 state_ = 0;
};

// Replaces `key` with the key of `call`: its slot, then its inputs. Returns a hash of it.
template <class Call> [[gnu::flatten]] u32 build_key(Call& call, Buffer& key) {
    key.truncate();
    KeyWriter writer(key);
    writer.value(Call::kSlot);
    call.key(writer);
    return writer.hash();
}

template <class T> constexpr size_t kWords = sizeof(T) / 8;
template <class T> constexpr size_t kPresenceBytes = (kWords<T> + 7) / 8;

template <class T> char* word_at(T& item, size_t index) {
    static_assert(sizeof(T) % 8 == 0 && kWords<T> <= 64);
    return reinterpret_cast<char*>(&item) + 8 * index;
}

// The runtime leaves some outputs unwritten. Zeroing them first keeps garbage out of answers.
template <class T> void clear_outputs(T* items, size_t count) {
    for (size_t index = 0; items && index < count; index++) {
        if constexpr (std::is_class_v<T>) {
#pragma GCC unroll 64 // so that the masks become constants
            for (size_t word = 0; word < kWords<T>; word++) {
                char* at = word_at(items[index], word);
                store(at, load<u64>(at) & ~T::kOutputMask[word]);
            }
        } else {
            items[index] = {};
        }
    }
}

// A struct is stored as a bit for each 8-byte word, the words that are not zero, and then the
// content behind the pointers that the JIT follows.
class AnswerWriter {
public:
    AnswerWriter(Buffer& out, void* runtime) : out_(out), runtime_(runtime) {}

    template <class T> void value(T& item) {
        if constexpr (std::is_class_v<T>) {
            put_words(item);
            item.follow(*this);
        } else {
            out_.put(item);
        }
    }

    void value(const char*& text) { follow(text, text ? std::strlen(text) + 1 : 0); }

    template <class T> void array(T* items, size_t count) {
        for (size_t index = 0; index < count; index++) {
            value(items[index]);
        }
    }

    template <class Length> void blob(const u8* data, Length length) {
        follow(data, data ? length() : 0);
    }

    void follow(const void* data, size_t size) {
        out_.put_counted(bytes_at(data, data ? size : 0));
    }

    template <class Length> size_t stored_length(Length length) {
        size_t count = length(runtime_);
        out_.put_varint(count);
        return count;
    }

private:
    template <class T> void put_words(T& item) {
        char* start = out_.extend(kPresenceBytes<T> + sizeof(T));
        char* end = start + kPresenceBytes<T>;
        u64 present = 0;
#pragma GCC unroll 64
        for (size_t index = 0; index < kWords<T>; index++) {
            u64 word = load<u64>(word_at(item, index)) & T::kStoredMask[index];
            store(end, word);
            end += word != 0 ? 8 : 0;
            present |= u64{word != 0} << index;
        }
        std::memcpy(start, &present, kPresenceBytes<T>);
        out_.truncate(end - out_.data());
    }

    Buffer& out_;
    void* runtime_;
};

constexpr size_t kBlobFrontBytes = 64;

// Fills outputs that clear_outputs has zeroed. Pointers lead straight into the stored answer.
class AnswerReader {
public:
    explicit AnswerReader(Bytes answer) : in_(answer) {}

    template <class T> void value(T& item) {
        if constexpr (std::is_class_v<T>) {
            get_words(item);
            item.follow(*this);
        } else {
            item = in_.get<T>();
        }
    }

    void value(const char*& text) {
        Bytes bytes = in_.get_counted();
        if (!bytes.empty() && bytes.back() != '\0') {
            throw Malformed{"a string has no end"};
        }
        text = bytes.empty() ? nullptr : bytes.data();
    }

    template <class T> void array(T* items, size_t count) {
        for (size_t index = 0; index < count; index++) {
            if constexpr (std::is_class_v<T>) {
                clear_outputs(items + index, 1);
            }
            value(items[index]);
        }
    }

    // `length` may read the blob's own front, so it is given a padded copy of that.
    template <class Length> void blob(const u8*& data, Length length) {
        std::array<u8, kBlobFrontBytes> front{};
        Reader(in_).get_counted().copy(reinterpret_cast<char*>(front.data()), front.size());
        data = front.data();
        size_t size = length();
        data = nullptr;
        follow(data, size);
    }

    void follow(const u8*& data, size_t size) {
        Bytes bytes = in_.get_counted();
        if (!bytes.empty() && bytes.size() != size) {
            throw Malformed{"an array does not have its stated length"};
        }
        data = start(bytes);
    }

    template <class Length> size_t stored_length(Length) { return in_.get_varint(); }

private:
    static const u8* start(Bytes bytes) {
        return bytes.empty() ? nullptr : reinterpret_cast<const u8*>(bytes.data());
    }

    template <class T> void get_words(T& item) {
        u64 present = 0;
        std::memcpy(&present, in_.take(kPresenceBytes<T>).data(), kPresenceBytes<T>);
        for (; present != 0; present &= present - 1) {
            size_t index = __builtin_ctzll(present);
            if (index >= kWords<T>) {
                throw Malformed{"a struct has too many words"};
            }
            char* at = word_at(item, index);
            store(at, load<u64>(at) | (in_.get<u64>() & T::kStoredMask[index]));
        }
    }

    Reader in_;
};

} // namespace spmi
