// The version id (MVID) of a loaded module. The JIT-EE interface has no call for it, so it is read
// from the file that the module was mapped from.
#pragma once

#include "marshal.h"

#include <optional>

namespace spmi {

// The module that holds this IL. Nothing for IL that was generated, or loaded from memory.
std::optional<Guid> module_version_at(u64 il_address, u64 module_handle);

// The module in a mapped file called `assembly`.dll, or zeros.
Guid module_version_of(Bytes assembly);

} // namespace spmi
