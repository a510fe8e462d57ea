// The assemblies that this process has loaded, from files or from memory.
#pragma once

#include "metadata.h"

#include <optional>

namespace spmi {

// The version id (MVID) of an assembly. The runtime hands out its name in place, so this must be
// that very pointer. Nothing for one that was generated.
std::optional<Guid> module_version_of(const char* assembly_name);

// Whether the type at this place in a signature comes from an assembly that may not be loaded.
// Asking about it would load that, and so run the workload's own code and raise its events.
bool needs_another_assembly(u64 type_address);

// Appends the signature at this address, as Metadata::spell does. Nothing for a generated one.
void spell_signature(Signature kind, u64 address, std::string& out);

// No module that a compilation uses can be unloaded during it, so each is checked once in each.
void note_new_compilation();

// Names the runtime's own folder, by an address in its library.
void locate_framework(u64 address);

} // namespace spmi
