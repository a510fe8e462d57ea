// JIT options: how they are stored, and how a JIT that has no runtime is given them.
#pragma once

#include "host_text.h"

#include <map>
#include <string>

namespace spmi {

using Options = std::map<std::string, std::string, std::less<>>;

// Adds "Name=value" to `options`, replacing an earlier value.
void parse_option(Bytes text, Options& options);

// The options that a JIT has read, and that do not have their default values.
class OptionsInEffect {
public:
    void notice(const host::getIntConfigValue& call);
    void notice(const host::getStringConfigValue& call);

    // Sorted, each as Name=value and a NUL.
    std::string stored_form() const;

private:
    void add(const std::string& name, const std::string& value);

    Options options_;
};

// Whether JITs with these stored options set the same marks. Diffs turn loop alignment off, which
// has no say in that.
bool inline_alike(Bytes first, Bytes second);

// Answers a JIT's requests for options.
class OptionServer {
public:
    // `forced` options beat recorded ones. An empty value stands for the JIT's default.
    OptionServer(Bytes recorded, const Options& forced);

    void handle(host::getIntConfigValue& call);
    void handle(host::getStringConfigValue& call);
    void handle(host::freeStringConfigValue& call);

    const OptionsInEffect& in_effect() const { return in_effect_; }

private:
    const char* lookup(const HostChar* name) const;

    Options values_;
    OptionsInEffect in_effect_;
};

template <class Call>
constexpr bool kAsksForOption = std::is_same_v<Call, host::getIntConfigValue> ||
                                std::is_same_v<Call, host::getStringConfigValue> ||
                                std::is_same_v<Call, host::freeStringConfigValue>;

} // namespace spmi
