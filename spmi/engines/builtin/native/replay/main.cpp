// The replayer. Only spmi starts it, so its arguments are no public interface:
//
//   spmi-replay probe JIT [METER]
//       prints the JIT's GUID in hexadecimal, then "KIND NAME" for each option that it reads
//   spmi-replay replay JIT COLLECTION SETTING=VALUE...
//       reads lines of offsets, each with a known digest or 0, and answers each with a newline
//   spmi-replay profiles COLLECTION OUTPUT
//       writes the profiles that its compilations were given, for the shim of a later run
#include "saved_profiles.h"
#include "system/replaying.h"
#include "worker.h"

#include <cstdio>
#include <iostream>
#include <sstream>
#include <stdexcept>

namespace spmi {
namespace {

constexpr int kCannotRun = 70;

void probe(const std::string& path, Bytes meter) {
    File out(os::take_stdout()); // a JIT may print as it starts
    Meter available(meter);
    JitLibrary jit(path);
    static ReplayHost& host = *new ReplayHost(jit, {}); // the JIT may use it until exit
    host.configure({});
    std::string lines;
    for (u8 byte : jit.guid()) {
        char digits[3];
        std::snprintf(digits, sizeof digits, "%02x", byte);
        lines += digits;
    }
    lines += '\n';
    for (const auto& [name, kind] : host.options_read()) {
        lines += kind + ' ' + name + '\n';
    }
    out.write(lines);
}

Settings parse_settings(const std::vector<std::string>& arguments) {
    Settings settings;
    settings.jit = arguments[2];
    settings.collection = arguments[3];
    Options given;
    for (size_t index = 4; index < arguments.size(); index++) {
        constexpr Bytes kOption = "option=";
        Bytes argument = arguments[index];
        if (argument.substr(0, kOption.size()) == kOption) {
            parse_option(argument.substr(kOption.size()), settings.options);
        } else {
            parse_option(argument, given);
        }
    }
    settings.results = std::stoi(given["results"]);
    settings.loans = std::stoi(given["loans"]);
    settings.timeout = std::stoul(given["timeout"]);
    settings.meter = given["meter"];
    settings.pools = given["pools"];
    settings.borrow = given["borrow"] == "1";
    settings.listings = given["listings"] == "1";
    settings.marks = given["marks"] == "1";
    settings.meanings = given["meanings"] == "1";
    settings.portable = given["portable"] == "1";
    settings.only_code = given["only_code"] == "1";
    settings.answers = given["answers"] == "1";
    settings.fingerprints = given["fingerprints"] == "1";
    settings.yields = given["yields"] == "1";
    return settings;
}

void serve(const Settings& settings) {
    if (settings.yields) {
        os::yield_to_all();
    }
    // The JIT prints to standard output, so the answers need a handle of their own.
    File answers(os::take_stdout());
    Worker worker(settings);
    for (std::string line; answers.write("\n") && std::getline(std::cin, line);) {
        std::istringstream offsets(line);
        for (u64 offset = 0, digest = 0; offsets >> offset >> digest;) {
            worker.replay(offset, digest);
        }
        os::set_deadline(0); // each context has set its own
    }
}

} // namespace
} // namespace spmi

int main(int count, char** given) {
    std::ios::sync_with_stdio(false);
    spmi::os::crash_quietly();
    std::vector<std::string> arguments = spmi::os::arguments(count, given);
    try {
        std::string mode = count > 2 ? arguments[1] : "";
        if (mode == "probe") {
            spmi::probe(arguments[2], count > 3 ? arguments[3] : "");
        } else if (mode == "replay" && count > 3) {
            spmi::serve(spmi::parse_settings(arguments));
        } else if (mode == "profiles" && count > 3) {
            spmi::save_profiles(arguments[2], arguments[3]);
        } else {
            throw std::runtime_error("this program is a part of spmi; run `spmi replay`");
        }
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return spmi::kCannotRun;
    }
}
