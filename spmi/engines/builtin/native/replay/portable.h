// Makes a compilation comparable with one from another process or build. Each address and token in
// its code gives way to the name of what it stands for, and everything else stays.
#pragma once

#include "bodies.h"
#include "context.h"
#include "outputs.h"
#include "recorded_names.h"
#include "seeds.h"

#include <deque>
#include <map>

namespace spmi {

class Portable final : public Outputs::Translator {
public:
    // What the code refers to, in its order.
    struct References {
        std::string addresses; // 8 bytes each
        std::string details;   // 4 bytes each, and 4 for an anonymous type
        std::string names;     // each ends in a NUL
    };

    // With `levels_constants`, those that differ between processes give way to stand-ins. This then
    // changes `root`, as `notice` changes answers.
    Portable(RecordedNames& names, METHOD_INFO& root, bool levels_constants);

    // Before a call is looked up or logged.
    template <class Call> void prepare(Call&) {}
    void prepare(jit_info::getStringLiteral& call) { restore(call.module, call.token); }
    void prepare(jit_info::constructStringLiteral& call) { restore(call.module, call.token); }
    void prepare(jit_info::setEHinfo& call);

    // After it has been answered.
    template <class Call> void notice(Call& call) {
        if constexpr (Call::kEmbeds) {
            u8 position = 0;
            call.embedded(
                [&](u64 address) { add(address, {Call::kName, position++, call.subject()}); });
        }
        notice_more(call);
    }

    u64 stand_in(u64 value) override;

    // That of an address that the runtime gave out, whether or not the code has it.
    std::optional<std::string> meaning_of(u64 address);

    const References& references() const { return references_; }

    // False if the code refers to something whose name or text was not recorded.
    bool is_complete() const { return is_complete_; }

    // The method's, with its tokens blanked.
    std::string il() const { return portable_il(root_il_, is_generated(root_module_)); }

    // A hash of that.
    u64 il_shape() const { return il_shape_; }

    // For each token of the method's IL: its name if that is known, and a NUL.
    std::string il_tokens();

private:
    struct Origin {
        const char* call;
        u64 detail;  // tells the addresses of one answer apart
        u64 subject; // a handle, or a plain number
    };

    template <class Call> void notice_more(Call&) {}
    void notice_more(jit_info::resolveToken& call);
    void notice_more(jit_info::getMethodInfo& call);
    void notice_more(jit_info::getFieldInfo& call);
    void notice_more(jit_info::getStaticFieldContent& call);
    void notice_more(jit_info::getObjectContent& call);
    void notice_more(jit_info::constructStringLiteral& call);
    void notice_more(jit_info::getLazyStringLiteralHelper&);
    void notice_more(jit_info::getGSCookie& call);

    void add(u64 address, Origin origin);
    void add_content(Bytes content, Origin origin);
    Bytes read_il(METHOD_INFO& method);
    void restore(u64 module, u32& token) const;
    std::string name_of(u64 subject);
    std::string describe(u64 address, const Origin& origin);
    void refer(u64 address, u64 subject, Bytes name);

    RecordedNames& names_;
    bool levels_constants_;
    u64 root_module_;
    std::map<u64, Origin> origins_; // by address
    std::map<u64, std::string> literals_;
    std::unordered_map<u32, u64> root_tokens_;
    std::map<std::pair<u64, u32>, u32> literal_tokens_; // the real ones, by module and stand-in
    std::vector<u64> numeric_fields_;
    std::deque<std::string> il_copies_;
    EH_CLAUSE clause_{};
    References references_;
    bool is_complete_ = true;
    u64 il_shape_;
    Bytes root_il_; // after all that reading it fills
};

} // namespace spmi
