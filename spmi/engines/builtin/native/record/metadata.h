// The little that the recorder needs from an assembly's file, and the JIT-EE interface does not
// tell. The layouts are those of ECMA-335, partition II, sections 22 to 25.
#pragma once

#include "marshal.h"

#include <optional>
#include <string>
#include <vector>

namespace spmi {

struct Metadata {
    Guid version{};                      // the MVID
    std::vector<std::string> assemblies; // those it refers to
    std::vector<u32> type_scopes;        // for each TypeRef, its row in `assemblies` from 1, or 0

    // Nothing if the file is not a managed image.
    static std::optional<Metadata> read(const std::string& path);

    // Moves `signature` past one type, and adds the assemblies that the type refers to.
    // Throws Malformed.
    void add_assemblies_of(Reader& signature, std::vector<Bytes>& found) const;
};

} // namespace spmi
