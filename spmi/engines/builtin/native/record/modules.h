// The assemblies that this process has mapped from files.
#pragma once

#include "marshal.h"

#include <optional>

namespace spmi {

// The version id (MVID) of the module that holds this IL. Nothing for IL that was generated, or
// loaded from memory.
std::optional<Guid> module_version_at(u64 il_address, u64 module_handle);

// That of a mapped file called `assembly`.dll, or zeros.
Guid module_version_of(Bytes assembly);

// Whether the type at this place in a signature comes from an assembly that is neither loaded nor
// part of the runtime. Asking about it would run the workload's own code for finding assemblies.
bool needs_another_assembly(u64 type_address, u64 module_handle);

// Names the runtime's own folder, by a file in it.
void locate_framework(Bytes file);

} // namespace spmi
