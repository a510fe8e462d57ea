#include "profile.h"

#include <cmath>

namespace spmi {
namespace {

constexpr double kEnoughCounts = 100;
constexpr double kBranchShift = 0.10;
constexpr double kTargetShift = 0.20;
constexpr double kStandardErrors = 3.5;

template <class Counts> double total_of(const Counts& counts) {
    double total = 0;
    for (const auto& [key, count] : counts) {
        total += static_cast<double>(count);
    }
    return total;
}

bool has_a_branch_shifted(const std::map<Profile::Place, u64>& before,
                          const std::map<Profile::Place, u64>& after) {
    double old_total = total_of(before);
    double new_total = total_of(after);
    if (std::min(old_total, new_total) < kEnoughCounts) {
        return false;
    }
    return std::any_of(before.begin(), before.end(), [&](const auto& counter) {
        double old_share = counter.second / old_total;
        double new_share = after.at(counter.first) / new_total;
        double moved = std::abs(old_share - new_share);
        // Beside a loop, the share of any other branch is small.
        bool is_on_one_side = std::min(old_share, new_share) == 0;
        return moved >= kBranchShift ||
               (is_on_one_side && moved * std::min(old_total, new_total) >= kEnoughCounts);
    });
}

// A call keeps only a few samples, so a share must move by more than chance would move it.
bool has_a_target_shifted(Profile::Samples before, Profile::Samples after) {
    double old_total = total_of(before);
    double new_total = total_of(after);
    auto has_shifted = [&](const auto& sample) {
        double old_count = before.count(sample.first) ? before.at(sample.first) : 0;
        double new_count = after.count(sample.first) ? after.at(sample.first) : 0;
        double share = (old_count + new_count) / (old_total + new_total);
        double error = std::sqrt(share * (1 - share) * (1 / old_total + 1 / new_total));
        double moved = std::abs(old_count / old_total - new_count / new_total);
        return moved > kTargetShift && moved > kStandardErrors * error;
    };
    return std::any_of(before.begin(), before.end(), has_shifted) ||
           std::any_of(after.begin(), after.end(), has_shifted);
}

} // namespace

Profile::Profile(const jit_info::getPgoInstrumentationResults& call)
    : result_(call.ret), source_(*call.source) {
    if (int32(call.ret) >= 0 && *call.schema != nullptr && *call.data != nullptr) {
        schema_ = bytes_at(*call.schema, *call.count * sizeof(PgoSchema));
        data_ = bytes_at(*call.data, pgo_data_bytes(*call.schema, *call.count));
    }
}

Profile::Profile(Reader in)
    : result_(in.get<u32>()), source_(in.get<u32>()), schema_(in.get_counted()),
      data_(in.get_counted()) {
    const u8* schema = reinterpret_cast<const u8*>(schema_.data());
    if (pgo_data_bytes(schema, static_cast<u32>(size())) > data_.size()) {
        throw Malformed{"a profile's schema leads past its data"};
    }
}

void Profile::write(Buffer& out) const {
    out.put(result_);
    out.put(source_);
    out.put_counted(schema_);
    out.put_counted(data_);
}

void Profile::give(jit_info::getPgoInstrumentationResults& call) const {
    call.ret = result_;
    *call.source = source_;
    *call.count = static_cast<u32>(size());
    *call.schema = schema_.empty() ? nullptr : reinterpret_cast<const u8*>(schema_.data());
    *call.data = schema_.empty() ? nullptr : reinterpret_cast<const u8*>(data_.data());
}

u64 Profile::number(const PgoSchema& entry, u32 slot) const {
    Reader in(data_);
    in.take(entry.Offset);
    in.take(slot * pgo_entry_bytes(entry));
    return pgo_entry_bytes(entry) == sizeof(u32) ? in.get<u32>() : in.get<u64>();
}

std::map<Profile::Place, u64> Profile::flow() const {
    std::map<Place, u64> counts;
    for (size_t index = 0; index < size(); index++) {
        PgoSchema entry = at(index);
        u32 kind = entry.InstrumentationKind;
        bool is_block = kind == pgo_kind::BLOCK || kind == pgo_kind::LONG_BLOCK;
        if (is_block || kind == pgo_kind::EDGE || kind == pgo_kind::LONG_EDGE) {
            kind = is_block ? pgo_kind::BLOCK : pgo_kind::EDGE;
            counts[{kind, entry.ILOffset, entry.Other}] += number(entry, 0);
        }
    }
    return counts;
}

std::map<Profile::Place, Profile::Samples> Profile::samples() const {
    std::map<Place, Samples> tables;
    for (size_t index = 0; index < size(); index++) {
        PgoSchema entry = at(index);
        u32 kind = entry.InstrumentationKind;
        if (kind != pgo_kind::CLASSES && kind != pgo_kind::METHODS && kind != pgo_kind::VALUES) {
            continue;
        }
        for (u32 slot = 0; slot < entry.Count; slot++) {
            if (u64 sample = number(entry, slot)) {
                tables[{kind, entry.ILOffset, entry.Other}][sample]++;
            }
        }
    }
    return tables;
}

std::vector<Profile::Place> Profile::places() const {
    std::vector<Place> all;
    for (size_t index = 0; index < size(); index++) {
        PgoSchema entry = at(index);
        all.emplace_back(entry.InstrumentationKind, entry.ILOffset, entry.Other);
    }
    return all;
}

bool Profile::means_the_same(const Profile& other) const {
    if (!is_dynamic() || !other.is_dynamic()) {
        return true; // timing decides which methods have one by now
    }
    if (places() != other.places()) {
        return false; // they were instrumented in two ways
    }
    std::map<Place, Samples> others = other.samples();
    for (const auto& [place, own] : samples()) {
        if (others.count(place) > 0 && has_a_target_shifted(own, others.at(place))) {
            return false;
        }
    }
    return !has_a_branch_shifted(flow(), other.flow());
}

} // namespace spmi
