// Feeds mutated contexts to the native reader: fuzz_reader COLLECTION ROUNDS. It is built with
// sanitizers, and each input has a block of its own, so that they see any read past its end.
#include "answers.cpp"
#include "collection_file.h"
#include "context.cpp"
#include "crc32.cpp"
#include "hashing.cpp"
#include "il.cpp"
#include "mutations.h"
#include "profile.cpp"
#include "replay/fingerprint.cpp"
#include "replay/inlining.cpp"
#include "replay/pool.cpp"
#include "replay/recorded_answers.cpp"
#include "replay/recorded_names.cpp"
#include "replay/saved_profiles.cpp"
#include "system/linux/files.cpp"
#include "system/linux/process.cpp"

#include <cstdio>
#include <memory>
#include <string>
#include <sys/mman.h>

namespace spmi {
namespace {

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

std::string path_of(const File& file) {
    return "/proc/self/fd/" + std::to_string(file.handle());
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
    CollectionFile collection(path_of(file).c_str());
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

// Damage to the log's own lengths is refused at once, so this changes single keys and answers.
std::vector<char> with_mutated_entries(Bytes log) {
    std::vector<Entry> entries = entries_of(log);
    char slot = entries[below(entries.size())].key[0];
    Buffer out;
    for (Entry entry : entries) {
        Bytes& part = below(8) == 0 ? entry.key : entry.answer;
        std::vector<char> block;
        if (!is_remark(entry.key) ? entry.key[0] == slot && below(2) : below(20) == 0) {
            block = mutated(part);
            part = view(block);
        }
        entry.write(out);
    }
    return {out.view().begin(), out.view().end()};
}

void read_fingerprint(const Context& context) {
    sink = static_cast<u32>(Fingerprint().of(context));
}

void read_inlining(const Context& context) {
    RecordedAnswers answers;
    answers.load(context.answers);
    sink = Inlining(context, answers, kRealSide, 0).recollect(context);
}

void read_saved_profiles(const Context& context) {
    Buffer out;
    append_profiles(context, out);
}

// A handle is the first or the second word of most keys that have one.
void read_names(const Context& context) {
    RecordedAnswers answers;
    answers.load(context.answers);
    RecordedNames names(answers);
    METHOD_INFO method{};
    AnswerReader(context.method_info).value(method);
    names.of(method.ftn);
    names.types_in(method.args);
    names.types_in(method.locals);
    for (const Entry& entry : entries_of(context.answers)) {
        if (entry.key.size() > sizeof(u64)) {
            u64 handle = load<u64>(&entry.key[1]);
            names.of(handle);
            names.value_of(handle);
            names.marked(handle);
            sink = names.detail(handle);
        }
    }
}

template <void (*read)(const Context&)> void fuzz_entries(const Context& seed) {
    constexpr size_t kRoundsPerTurn = 8; // each of these goes through a whole log, and is slow
    if (below(kRoundsPerTurn) != 0) {
        return;
    }
    std::vector<char> block = with_mutated_entries(seed.answers);
    Context context = seed;
    context.answers = view(block);
    read(context);
}

void fuzz_il(const Context& seed) {
    METHOD_INFO method{};
    AnswerReader(seed.method_info).value(method);
    std::vector<char> block = mutated(il_of(method));
    sink = crc32(portable_il(view(block), true));
    for (Bytes constant : find_constants(view(block))) {
        sink = crc32(constant);
    }
}

// Counts, a table of classes and one of values, as the runtime would give them.
void write_profile(Buffer& out) {
    Buffer schema;
    for (u32 kind : {pgo_kind::BLOCK, pgo_kind::LONG_EDGE, pgo_kind::CLASSES, pgo_kind::VALUES}) {
        PgoSchema entry{};
        entry.Offset = schema.size();
        entry.InstrumentationKind = kind;
        entry.Count = sizeof(PgoSchema) / sizeof(u64);
        schema.put(entry);
    }
    out.put(u32{0});
    out.put(pgo_source::Static + 1);
    out.put_counted(schema.view());
    out.put_counted(std::string(schema.size(), 'x'));
}

void fuzz_saved_profile(const Context&) {
    using Call = jit_info::getPgoInstrumentationResults;
    Buffer original;
    write_profile(original);
    std::vector<char> block = mutated(original.view());
    Profile profile{Reader(view(block))};
    sink = profile.means_the_same(Profile(Reader(original.view())));
    profile.replace_handles([](Sort, u64 handle) { return ~handle; });
    u64 outputs[8];
    Call call = pointing_into<Call>(outputs, static_cast<Call::Signature*>(nullptr));
    profile.give(call);
    sink = static_cast<u32>(Profile(call).digest()); // reads it all, as the JIT may
}

// In 32 bits, this count would give the same length as the true one.
void refuse_a_count_that_wraps() {
    using Call = jit_info::getPgoInstrumentationResults;
    u64 outputs[8]{};
    Call call = pointing_into<Call>(outputs, static_cast<Call::Signature*>(nullptr));
    Buffer stored;
    write_profile(stored);
    Profile profile{Reader(stored.view())};
    profile.give(call);
    Buffer answer;
    AnswerWriter writer(answer, nullptr);
    call.answer(writer);
    u32 count = *call.count;
    size_t at = answer.view().find(bytes_at(&count, sizeof count));
    store(answer.data() + at, count + (1u << 29));
    try {
        AnswerReader reader(answer.view());
        call.answer(reader);
        std::abort();
    } catch (const Malformed&) {
    }
}

// Each key's changes count from their own ask on, however they lie among those of other keys.
void follow_changed_answers() {
    Buffer log;
    for (Entry entry :
         {Entry{"b", "0"}, {"a", "0"}, {"c", "0"}, {"b", "1", 1}, {"a", "2", 2}, {"b", "3", 3}}) {
        entry.write(log);
    }
    RecordedAnswers answers;
    answers.load(log.view());
    std::string given;
    for (Bytes key : {"a", "b", "c"}) {
        for (int ask = 0; ask < 4; ask++) {
            given += answers.next(key, quick_hash(key)).answer();
        }
    }
    if (given != "002201130000") {
        std::abort();
    }
}

// A shard is read as it was written, or not at all.
void fuzz_shards(const Context& seed) {
    constexpr u32 kSize = 8;
    Bytes content = seed.answers.substr(0, 2 * kSize);
    ShardedFile::write("shards", content, {kSize, kSize});
    char written[256];
    size_t size =
        os::read_at(File("shards", os::Access::read).handle(), 0, written, sizeof written);
    File file(memfd_create("fuzz", 0));
    file.write(view(mutated(bytes_at(written, size))));
    ShardedFile shards(path_of(file));
    Buffer shard;
    for (size_t index = 0; index < shards.count(); index++) {
        if (shards.read(index, shard) && shard.view() != content.substr(index * kSize, kSize)) {
            std::abort();
        }
    }
}

constexpr void (*kFuzzers[])(const Context&) = {
    fuzz_frame,
    fuzz_log,
    fuzz_method,
    fuzz_answer,
    fuzz_answer,
    fuzz_il,
    fuzz_saved_profile,
    fuzz_shards,
    fuzz_entries<read_fingerprint>,
    fuzz_entries<read_inlining>,
    fuzz_entries<read_saved_profiles>,
    fuzz_entries<read_names>,
};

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
        for (auto fuzz : kFuzzers) {
            try {
                fuzz(seed);
                accepted++;
            } catch (const Malformed&) {
                refused++;
            }
        }
    }
    refuse_a_count_that_wraps();
    follow_changed_answers();
    std::printf("%ld %ld\n", accepted, refused);
}
