// Feeds mutated contexts to the native reader: fuzz_reader COLLECTION ROUNDS. It is built with
// sanitizers, and each input has a block of its own, so that they see any read past its end.
#include "answers.cpp"
#include "collection_file.h"
#include "context.cpp"
#include "crc32.cpp"
#include "hashing.cpp"
#include "replay/pool.cpp"
#include "replay/recorded_answers.cpp"
#include "system/linux/files.cpp"
#include "system/linux/process.cpp"

#include <cstdio>
#include <memory>
#include <random>
#include <string>
#include <sys/mman.h>

namespace spmi {
namespace {

std::mt19937_64 chance(1);
volatile u32 sink;

size_t below(size_t limit) {
    return chance() % limit;
}

std::vector<char> mutated(Bytes original) {
    static const std::string extremes[] = {std::string(4, '\0'), std::string(4, '\xff'),
                                           "\xff\xff\xff\x7f", std::string(12, '\x80')};
    std::string text(original);
    for (size_t changes = 1 + below(3); changes > 0; changes--) {
        size_t at = below(std::min(text.size(), below(2) ? text.size() : 200) + 1);
        const std::string& extreme = extremes[below(std::size(extremes))];
        switch (below(5)) {
        case 0:
            text.replace(at, extreme.size(), extreme);
            break;
        case 1:
            text.erase(at, below(2) ? below(16) : text.size());
            break;
        default:
            text.replace(at, 1, 1, static_cast<char>(below(2) ? chance() : below(16)));
        }
    }
    return {text.begin(), text.end()};
}

Bytes view(const std::vector<char>& block) {
    return {block.data(), block.size()};
}

// Reads all that an answer points to, as the JIT may.
class Follower : public AnswerReader {
public:
    using AnswerReader::AnswerReader;

    template <class T> void value(T& item) {
        AnswerReader::value(item);
        if constexpr (std::is_class_v<T>) {
            item.follow(*this);
        } else if constexpr (std::is_same_v<T, const char*>) {
            sink = item ? std::strlen(item) : 0;
        }
    }

    template <class Length> void blob(const u8*& data, Length length) {
        AnswerReader::blob(data, length);
        follow(data, data ? length() : 0);
    }

    void follow(const u8* data, size_t size) { sink = crc32(bytes_at(data, data ? size : 0)); }
};

// Arguments as the JIT might pass them: every size is kItems, and every array has that many.
class Arguments {
public:
    static constexpr size_t kItems = 4;

    // A GC layout has no stated size. It cannot be longer than its answer.
    explicit Arguments(size_t layout_bytes) : layout_bytes_(layout_bytes) {}

    template <class Call, class Result, class... Types> Call call(Result (*)(Types...)) {
        bool is_layout = std::is_same_v<Call, jit_info::getClassGClayout>;
        [[maybe_unused]] size_t items = is_layout ? layout_bytes_ + 1 : kItems;
        return Call{make<Types>(items)...};
    }

private:
    template <class T> T make(size_t items) {
        if constexpr (std::is_pointer_v<T>) {
            using Item = std::remove_const_t<std::remove_pointer_t<T>>;
            blocks_.push_back(std::make_unique<char[]>(items * sizeof(Item)));
            auto* first = reinterpret_cast<Item*>(blocks_.back().get());
            if constexpr (std::is_same_v<Item, u64>) {
                *first = kItems;
            }
            return first;
        } else {
            return kItems;
        }
    }

    size_t layout_bytes_;
    std::vector<std::unique_ptr<char[]>> blocks_;
};

template <class Call> void read_answer(Bytes answer) {
    if constexpr (Call::kKind == Kind::query || Call::kKind == Kind::process_query) {
        Arguments arguments(answer.size());
        Call call = arguments.call<Call>(static_cast<typename Call::Signature*>(nullptr));
        Buffer key;
        build_key(call, key);
        call.clear();
        Follower reader(answer);
        call.answer(reader);
    }
}

template <class... Calls> void read_answer(CallList<Calls...>, u8 slot, Bytes answer) {
    static constexpr void (*readers[])(Bytes) = {read_answer<Calls>...};
    readers[slot % sizeof...(Calls)](answer);
}

std::vector<Entry> entries_of(Bytes log) {
    std::vector<Entry> entries;
    for (Reader in(log); !in.done();) {
        entries.push_back(Entry::read(in));
    }
    return entries;
}

void fuzz_frame(const Context& seed) {
    Buffer framed;
    seed.write(framed);
    std::vector<char> block = mutated(framed.view());
    if (block.size() > kChecksummedOffset) {
        store(&block[kChecksumOffset], crc32(view(block).substr(kChecksummedOffset)));
    }
    File file(memfd_create("fuzz", 0));
    file.write(view(block));
    CollectionFile collection(("/proc/self/fd/" + std::to_string(file.handle())).c_str());
    Pool(collection).find(seed.header.process, bytes_at(&jit_info::getClassSize::kSlot, 1));
    Context context = Context::parse(view(block));
    sink = crc32(context.name) ^ crc32(context.assembly) ^ crc32(context.options);
}

void fuzz_log(const Context& seed) {
    std::vector<char> block = mutated(seed.answers);
    RecordedAnswers answers;
    answers.load(view(block));
    for (const Entry& entry : entries_of(view(block))) {
        // One is left out now and then, as by another JIT.
        if (below(50) != 0) {
            Found found = answers.next(entry.key, quick_hash(entry.key));
            sink = found ? crc32(found.answer()) : (std::abort(), 0);
        }
    }
}

void fuzz_method(const Context& seed) {
    std::vector<char> block = mutated(seed.method_info);
    METHOD_INFO method{};
    Follower(view(block)).value(method);
}

// The call is drawn first, or else the rare ones would never get a turn.
void fuzz_answer(const Context& seed) {
    std::vector<Entry> entries = entries_of(seed.answers);
    u8 slot = static_cast<u8>(chance());
    auto own = std::find_if(entries.begin(), entries.end(),
                            [&](const Entry& entry) { return u8(entry.key[0]) == slot; });
    const Entry& entry = own != entries.end() ? *own : entries[below(entries.size())];
    read_answer(jit_info::All{}, slot, view(mutated(entry.answer)));
}

} // namespace
} // namespace spmi

int main(int, char** arguments) {
    using namespace spmi;
    CollectionFile collection(arguments[1]);
    std::vector<u64> offsets;
    collection.scan([&](u64 offset, const Header&) { offsets.push_back(offset); });
    long accepted = 0;
    long refused = 0;
    Buffer storage;
    for (long round = std::atol(arguments[2]); round > 0; round--) {
        Context seed = collection.read(offsets[below(offsets.size())], storage);
        for (auto fuzz : {fuzz_frame, fuzz_log, fuzz_method, fuzz_answer, fuzz_answer}) {
            try {
                fuzz(seed);
                accepted++;
            } catch (const Malformed&) {
                refused++;
            }
        }
    }
    std::printf("%ld %ld\n", accepted, refused);
}
