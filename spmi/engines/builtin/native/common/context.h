// The stored form of one compilation, inside the framing that docs/formats.md describes.
// spmi/mch/formats/ reads it too.
#pragma once

#include "hashing.h"
#include "marshal.h"

namespace spmi {

constexpr u16 kFormatVersion = 2;
constexpr size_t kMaxContextBytes = size_t{256} << 20;

// Stands for the JIT's result code where an exception from the runtime ended the compilation.
constexpr u32 kRuntimeThrew = 0xe0000001;
// The same where the process ended first.
constexpr u32 kUnfinished = 0xe0000002;

enum class Tier : u8 {
    full_opts,
    min_opts,
    tier0,
    instrumented_tier0,
    tier1,
    instrumented_tier1,
    osr,
};

inline bool is_optimized(Tier tier) {
    return tier != Tier::min_opts && tier != Tier::tier0 && tier != Tier::instrumented_tier0;
}

enum Trait : u8 {
    kInstrumented = 1,
    kDynamicProfile = 2,
    kStaticProfile = 4,
    kTiered = 8,      // the runtime asked for one of its tiers
    kPgoOn = 16,      // the runtime allowed instrumentation
    kTieringOff = 32, // the process had tiering switched off
    kGenerated = 64,  // a stub or a dynamic method
    kSetsMarks = 128,
};

struct [[gnu::packed]] Header {
    char magic[4];
    u32 checksum; // CRC-32 of the rest of the context
    u16 version;
    u8 interface_guid[16];
    u64 process;       // a random id
    Hash128 dedup_key; // the method key, module versions, JIT flags, options, shadows and variant
    Hash128 method; // assembly, name, instantiation, signature and IL. With the next two, its key
    Tier tier;
    std::int32_t osr_offset; // or -1
    u8 traits;
    u64 jit_flags;
    u32 result;
    u32 il_bytes;
    u32 code_bytes;
    u64 digest;    // of everything that the compilation produced
    u32 name_size; // these texts, in UTF-8, and the shadow's options follow the supplement
    u32 assembly_size;
    u32 options_size;
};

enum Feature : u8 {
    kShadowed = 1, // the runtime saw no marks then, and so they do not show in the answers
    kWide = 2,
    kAlignedForLoops = 4,
};

// Follows the header from version 2 on.
struct [[gnu::packed]] Supplement {
    char platform[20]; // padded with NULs. Version 1 is always linux-x64
    u8 features;
    u32 milliseconds; // from the JIT's start to this compilation's
    u64 jit;          // a hash of the file, like the next
    u64 shadow_jit;
    u64 code_digest; // as a replay would give it, or 0 if only a replay can tell
    u32 data_bytes;
    u32 gc_bytes;
    u32 shadow_options_size;
};

// The start of the inputs packet. The method's METHOD_INFO follows.
struct [[gnu::packed]] Placement {
    u32 compile_flags;
    u64 code_address;
    u64 data_address;
};

struct Context {
    Header header{};
    Supplement supplement{}; // all zeros in version 1
    Bytes name;
    Bytes assembly;
    Bytes options; // each is Name=value and a NUL
    Bytes shadow_options;
    Placement placement{};
    Bytes method_info;
    Bytes answers;
    Bytes borrowed; // answers from elsewhere, which an extracted context carries along

    // `framed` runs from the "mc" to the "42". Throws Malformed.
    static Context parse(Bytes framed);
    void write(Buffer& out) const;
};

// The framing up to the header: "mc", the context's length, the packet's id and its length.
constexpr size_t kHeaderOffset = 11;

// The size of the context that starts with `prefix`, framing included. Throws Malformed.
size_t framed_size(Bytes prefix);

} // namespace spmi
