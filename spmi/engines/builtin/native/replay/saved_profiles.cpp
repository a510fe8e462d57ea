#include "saved_profiles.h"

#include "bodies.h"
#include "collection_file.h"
#include "profile.h"
#include "recorded_names.h"

#include <stdexcept>

namespace spmi {
namespace {

using namespace jit_info;

// How many outputs a call has depends on the table.
template <class Call, class Result, class... Parameters>
Call pointing_into(u64* words, Result (*)(Parameters...)) {
    return Call{reinterpret_cast<Parameters>(words++)...};
}

// Fills the outputs of `call`, and returns the method that it was about.
template <class Call> u64 read_answer(Call& call, const Entry& entry) {
    call.clear();
    AnswerReader reader(entry.answer);
    call.answer(reader);
    Reader key(entry.key);
    key.take(2); // the slot, and which pointers were given
    return key.get<u64>();
}

void append_profiles(const Context& context, Buffer& out) {
    RecordedAnswers answers;
    answers.load(context.answers);
    RecordedNames names(answers);
    METHOD_INFO info{};
    AnswerReader(context.method_info).value(info);
    std::string root = names.bare(Sort::method, info.ftn).value_or("");
    std::unordered_map<u64, u64> shapes{{info.ftn, shape_of(info)}};
    for (Reader in(context.answers); !in.done();) {
        Entry entry = Entry::read(in);
        u8 slot = Reader(entry.key).get<u8>();
        if (slot == getMethodInfo::kSlot && !entry.threw) {
            getMethodInfo call{0, &info};
            u64 method = read_answer(call, entry);
            shapes[method] = shape_of(info);
        } else if (slot == getPgoInstrumentationResults::kSlot && !entry.threw) {
            using Call = getPgoInstrumentationResults;
            u64 outputs[8];
            Call call = pointing_into<Call>(outputs, static_cast<Call::Signature*>(nullptr));
            u64 method = read_answer(call, entry);
            Profile profile(call);
            profile.replace_handles([&](Sort sort, u64 handle) {
                auto name = names.bare(sort, handle);
                return name ? portable_handle(*name) : Profile::kUnknownHandle;
            });
            std::string name = names.bare(Sort::method, method).value_or("");
            Buffer stored;
            profile.write(stored);
            out.put(profile_key(root, context.header.jit_flags, name, shapes[method]));
            out.put_counted(stored.view());
        }
    }
}

} // namespace

void save_profiles(const std::string& collection, const std::string& output) {
    CollectionFile file(collection.c_str());
    File saved(output.c_str(), os::Access::create_or_append);
    if (!file.is_open() || !saved.is_open()) {
        throw std::runtime_error("cannot open " + (file.is_open() ? output : collection));
    }
    Buffer storage;
    Buffer out;
    file.scan([&](u64 offset, const Header& header) {
        if (!is_optimized(header.tier) || (header.traits & kTiered) == 0) {
            return;
        }
        try {
            out.truncate();
            append_profiles(file.read(offset, storage), out);
        } catch (const Malformed&) {
            return; // whoever replays it reports that
        }
        if (!saved.write(out.view())) {
            throw std::runtime_error("cannot write " + output + ": " + std::strerror(errno));
        }
    });
}

} // namespace spmi
