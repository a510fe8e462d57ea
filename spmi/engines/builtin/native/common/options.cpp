#include "options.h"

#include <algorithm>
#include <cstdio>

namespace spmi {
namespace {

// These only make the JIT print or write files. A context neither stores nor applies them.
bool is_output_option(Bytes name) {
    for (Bytes part : {"Disasm", "Dump", "File", "Csv", "JitTimeLog", "RichDebugInfo"}) {
        if (name.find(part) != Bytes::npos) {
            return true;
        }
    }
    return false;
}

Options parse_stored(Bytes stored) {
    Options options;
    for (size_t end; (end = stored.find('\0')) != Bytes::npos; stored.remove_prefix(end + 1)) {
        if (!is_output_option(stored.substr(0, std::min(end, stored.find('='))))) {
            parse_option(stored.substr(0, end), options);
        }
    }
    return options;
}

} // namespace

void parse_option(Bytes text, Options& options) {
    size_t equals = std::min(text.find('='), text.size());
    options[std::string(text.substr(0, equals))] = text.substr(std::min(equals + 1, text.size()));
}

void OptionsInEffect::notice(const host::getIntConfigValue& call) {
    if (call.ret != call.fallback) {
        char digits[16];
        std::snprintf(digits, sizeof digits, "%X", call.ret);
        add(from_host(call.name), digits);
    }
}

void OptionsInEffect::notice(const host::getStringConfigValue& call) {
    if (call.ret != nullptr) {
        add(from_host(call.name), from_host(call.ret));
    }
}

void OptionsInEffect::add(const std::string& name, const std::string& value) {
    if (!is_output_option(name)) {
        options_[name] = value;
    }
}

std::string OptionsInEffect::stored_form() const {
    std::string text;
    for (const auto& [name, value] : options_) {
        text += name + '=' + value + '\0';
    }
    return text;
}

bool inline_alike(Bytes first, Bytes second) {
    auto without_alignment = [](Bytes stored) {
        Options options = parse_stored(stored);
        options.erase("JitAlignLoops");
        return options;
    };
    return first == second || without_alignment(first) == without_alignment(second);
}

OptionServer::OptionServer(Bytes recorded, const Options& forced)
    : values_(parse_stored(recorded)) {
    for (const auto& [name, value] : forced) {
        values_[name] = value;
    }
}

const char* OptionServer::lookup(const HostChar* name) const {
    auto option = values_.find(from_host(name));
    return option == values_.end() || option->second.empty() ? nullptr : option->second.c_str();
}

void OptionServer::handle(host::getIntConfigValue& call) {
    const char* text = lookup(call.name);
    call.ret = text ? static_cast<u32>(std::strtoul(text, nullptr, 16)) : call.fallback;
    in_effect_.notice(call);
}

void OptionServer::handle(host::getStringConfigValue& call) {
    if (const char* text = lookup(call.name)) {
        auto value = for_host(text);
        HostChar* copy = new HostChar[value.size() + 1]{};
        value.copy(copy, value.size());
        call.ret = copy;
    }
    in_effect_.notice(call);
}

void OptionServer::handle(host::freeStringConfigValue& call) {
    delete[] pointer_to<HostChar>(call.value);
}

} // namespace spmi
