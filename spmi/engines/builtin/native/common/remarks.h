// Entries of the answer log that answer no call. Their keys start with a slot that no table has.
#pragma once

#include "bytes.h"

namespace spmi {

enum class Remark : u8 {
    anonymous = 246,      // of an anonymous type: 4 bytes, a hash of its fields' names
    signature = 247,      // of a method whose IL was read: as `detail`
    address = 248,        // of a number in a static field or an object: memory lay there
    marked = 249,         // of a marked method: a MarkedMethod
    emitted = 250,        // of a method: its assembly was made while the program ran
    jit_finished = 251,   // the entries after it are a shadow's, or the recorder's own
    detail = 252,         // of a handle or an address: 4 bytes, a hash of what its name leaves out
    mark_set = 253,       // of a method: the recording JIT marked it in this compilation
    mark_inherited = 254, // of a method: the Sides that had marked it, in one byte
    literal = 255,        // of a module and a token: the string, in UTF-16
};

inline bool is_remark(Bytes key) {
    return !key.empty() && static_cast<u8>(key[0]) >= static_cast<u8>(Remark::anonymous);
}

template <class... Subjects>
Bytes build_remark_key(Buffer& key, Remark kind, Subjects... subjects) {
    key.truncate();
    key.put(kind);
    (key.put(subjects), ...);
    return key.view();
}

} // namespace spmi
