// Feeds a mutated assembly to the recorder's reader of metadata: fuzz_metadata ASSEMBLY ROUNDS.
#include "mutations.h"
#include "record/metadata.cpp"

#include <cstdio>
#include <fstream>
#include <iterator>

namespace spmi {
namespace {

// Takes any bytes for a signature.
void read_signatures(const Metadata& metadata) {
    for (Signature kind : {Signature::type, Signature::method, Signature::instantiation}) {
        u64 address = address_of(metadata.bytes.data()) + below(metadata.bytes.size());
        try {
            std::string spelling;
            metadata.spell(kind, address, spelling);
            sink = static_cast<u32>(spelling.size() + metadata.assemblies_of(address).size());
        } catch (const Malformed&) {
        }
    }
}

} // namespace
} // namespace spmi

int main(int, char** arguments) {
    using namespace spmi;
    std::ifstream file(arguments[1], std::ios::binary);
    std::string image(std::istreambuf_iterator<char>(file), {});
    image.erase(0, image.find("BSJB")); // most of the damage falls near the front
    long accepted = 0;
    long refused = 0;
    for (long round = std::atol(arguments[2]); round > 0; round--) {
        std::vector<char> block = mutated(image);
        std::optional<Metadata> metadata = Metadata::around(view(block), below(block.size() + 1));
        (metadata ? accepted : refused)++;
        for (int turn = 0; metadata && turn < 20; turn++) {
            read_signatures(*metadata);
        }
    }
    std::printf("%ld %ld\n", accepted, refused);
}
