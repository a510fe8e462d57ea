// The functions that the table's length expressions use. interface.h includes this after its
// structs.
#pragma once

namespace spmi {

inline i64 int32(u32 value) {
    return static_cast<std::int32_t>(value);
}

inline i64 min(i64 first, i64 second) {
    return first < second ? first : second;
}

inline u64 min(u64 first, u64 second) {
    return first < second ? first : second;
}

inline i64 max(i64 first, i64 second) {
    return first > second ? first : second;
}

inline size_t patchpoint_bytes(const u8* info) {
    static_assert(sizeof(PatchpointInfo) <= kBlobFrontBytes);
    if (info == nullptr) {
        return 0;
    }
    return sizeof(PatchpointInfo) + 4 * size_t{load<PatchpointInfo>(info).numberOfLocals};
}

inline size_t pgo_entry_bytes(const PgoSchema& entry) {
    constexpr size_t kBytesByForm[] = {0, 4};
    u32 form = entry.InstrumentationKind & pgo_form::MASK;
    return form < std::size(kBytesByForm) ? kBytesByForm[form] : 8;
}

inline size_t pgo_data_bytes(const u8* schema, u32 count) {
    size_t end = 0;
    for (u32 index = 0; schema && index < count; index++) {
        auto entry = load<PgoSchema>(schema + index * sizeof(PgoSchema));
        size_t entry_end = entry.Offset + entry.Count * pgo_entry_bytes(entry);
        end = std::max({end, entry_end, size_t{entry.Offset}}); // the sum may have wrapped
    }
    return end;
}

// Only the recorder has a runtime to ask, and only it defines this.
size_t gc_slots(void* runtime, u64 cls);

} // namespace spmi
