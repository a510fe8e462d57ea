// Takes the profiles out of a collection. record/steady_profile.h is the other end.
#pragma once

#include <string>

namespace spmi {

// `output` must be empty. Each profile is its 8-byte key, and then counted bytes.
// Throws std::runtime_error.
void save_profiles(const std::string& collection, const std::string& output);

} // namespace spmi
