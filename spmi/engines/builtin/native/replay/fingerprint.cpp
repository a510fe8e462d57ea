#include "fingerprint.h"

#include "printing.h"
#include "remarks.h"

namespace spmi {
namespace {

struct CallForm {
    void (*outline)(u8 present, Fingerprint& out);
    bool prints;
};

template <class Call> constexpr CallForm form_of() {
    if constexpr (Call::kKind == Kind::query || Call::kKind == Kind::process_query) {
        return {&Call::template outline<Fingerprint>, false};
    } else {
        return {nullptr, kPrints<Call>};
    }
}

template <class... Calls> constexpr std::array<CallForm, 256> forms_by_slot(CallList<Calls...>) {
    return {form_of<Calls>()...};
}

constexpr auto kForms = forms_by_slot(jit_info::All{});

u8 slot_of(const Entry& entry) {
    return Reader(entry.key).get<u8>();
}

} // namespace

u64 Fingerprint::of(const Context& context) {
    size_t most_addresses = (context.method_info.size() + context.answers.size()) / sizeof(u64);
    addresses_.assign(most_addresses + 1, {});
    address_count_ = 0;
    out_.truncate();
    out_.put(Hash128{context.header.dedup_key});
    out_.put(u32{context.header.code_bytes});
    in_ = Reader(context.method_info);
    METHOD_INFO::outline(*this);

    bool has_finished = false;
    u64 names = 0; // a sum, as the recorder asks for them in the order of their addresses
    for (Reader log(context.answers); !log.done();) {
        Entry entry = Entry::read(log);
        has_finished |= slot_of(entry) == static_cast<u8>(Remark::jit_finished);
        if (kForms[slot_of(entry)].prints) {
            names += hash_of_name(entry);
        } else if (!has_finished) {
            add_answer(entry);
        }
    }
    out_.put(names);
    return has_finished ? stable_hash(out_.view()).low | 1 : 0;
}

void Fingerprint::add_answer(const Entry& entry) {
    u8 slot = slot_of(entry);
    out_.put(slot);
    out_.put_varint(u64{entry.first_ask} << 1 | entry.threw);
    out_.put_varint(entry.answer.size());
    in_ = Reader(entry.answer);
    if (kForms[slot].outline != nullptr && !entry.threw) {
        kForms[slot].outline(entry.key.size() > 1 ? entry.key[1] : 0, *this);
    }
    // The dedup key has the value of such a field, unless that is an address.
    if (slot == jit_info::getStaticFieldContent::kSlot && in_.rest().size() == sizeof(u64)) {
        word();
    }
    out_.append(in_.rest());
}

u64 Fingerprint::hash_of_name(const Entry& entry) {
    u32 ordinal = place_of(Reader(entry.key.substr(1)).get<u64>()).ordinal;
    Hash128 name = stable_hash(entry.answer);
    return name.low + ordinal * name.high;
}

void Fingerprint::counted_words() {
    Reader words(in_.get_counted());
    out_.put_varint(words.rest().size());
    while (!words.done()) {
        add_word(words.get<u64>());
    }
}

void Fingerprint::add_word(u64 word) {
    if (can_be_an_address(word)) {
        Address& place = place_of(word);
        if (place.ordinal == 0) {
            place = {word, ++address_count_};
        }
        word = u64{place.ordinal} << 32 | 1; // among the addresses, where no number stays
    }
    out_.put(word);
}

Fingerprint::Address& Fingerprint::place_of(u64 address) {
    size_t at = (address * kOddMultiplier >> 32) * addresses_.size() >> 32;
    while (addresses_[at].ordinal != 0 && addresses_[at].value != address) {
        at = at + 1 == addresses_.size() ? 0 : at + 1;
    }
    return addresses_[at];
}

} // namespace spmi
