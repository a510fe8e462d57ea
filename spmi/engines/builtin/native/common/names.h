// Spells names as the JIT does, by asking what its printer asks. The recorder's answers go into the
// log, so a replay can spell the same names, and print them in its listings.
#pragma once

#include "interface.h"

#include <cinttypes>
#include <cstdio>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace spmi {

// `Source` answers through `learn(call)` and `text<Call>(handle)`, and either can throw. Its
// `may_ask_about(method, signature, parameter)` says whether a parameter's type is safe to ask for.
template <class Source> class Names {
public:
    explicit Names(Source& source) : source_(source) {}

    // Types can be nested deeper than the stack allows, so the unfinished ones are kept in a list.
    const std::string& type(u64 cls) {
        if (auto known = types_.find(cls); known != types_.end()) {
            return known->second;
        }
        std::vector<Spelling> unfinished{start_spelling(cls)};
        std::unordered_set<u64> begun;
        while (!unfinished.empty()) {
            Spelling& outer = unfinished.back();
            if (outer.next == outer.parts.size()) {
                types_.emplace(outer.cls, finish_spelling(outer));
                unfinished.pop_back();
            } else if (u64 inner = outer.parts[outer.next++].cls;
                       inner != 0 && types_.count(inner) == 0 && begun.insert(inner).second) {
                unfinished.push_back(start_spelling(inner));
            }
        }
        return types_.at(cls);
    }

    std::string field(u64 handle) {
        std::string name = type(source_.learn(jit_info::getFieldClass{handle}).ret) + ':';
        return name += source_.template text<jit_info::printFieldName>(handle);
    }

    // Class[Arguments]:Method[Arguments](parameters). `name` keeps its start if this throws.
    void method(u64 handle, std::string& name) {
        SIG_INFO signature = start_method(handle, name);
        name += '(';
        append_parameters(handle, signature, name);
        name += ')';
        if (has_class(signature.retType) && signature.retTypeClass != 0) {
            type(signature.retTypeClass); // listings print it
        }
    }

    // Up to its parameters, which can be named only once their assemblies are loaded.
    std::string bare_method(u64 handle) {
        std::string name;
        start_method(handle, name);
        return name;
    }

    // How a profile names a class or a method.
    std::string bare(Sort sort, u64 handle) {
        return sort == Sort::method ? bare_method(handle) : type(handle);
    }

    static bool has_class(u32 kind) {
        kind &= cor_info_type::MASK;
        return kind == cor_info_type::CLASS || kind == cor_info_type::VALUECLASS;
    }

private:
    SIG_INFO start_method(u64 handle, std::string& name) {
        name = type(source_.learn(jit_info::getMethodClass{handle}).ret);
        name += ':';
        name += source_.template text<jit_info::printMethodName>(handle);

        SIG_INFO signature;
        source_.learn(jit_info::getMethodSig{handle, &signature, 0});
        for (u32 index = 0; signature.methInst && index < signature.methInstCount; index++) {
            name += index == 0 ? '[' : ',';
            name += type_or_alias(load<u64>(signature.methInst + index * sizeof(u64)));
        }
        name += signature.methInstCount > 0 ? "]" : "";
        return signature;
    }

    static constexpr size_t kLongestType = 2048;
    static constexpr u32 kHighestRank = 32;

    // A piece of text, and then the name of a type unless that is 0.
    struct Part {
        std::string text;
        u64 cls = 0;
    };

    struct Spelling {
        u64 cls;
        std::vector<Part> parts;
        size_t next = 0;
    };

    static Bytes alias(u32 kind) {
        kind &= cor_info_type::MASK;
        return kind < std::size(kTypeAliases) ? kTypeAliases[kind] : "?";
    }

    static Part part(std::string text, u32 kind, u64 cls) {
        return has_class(kind) ? Part{text, cls} : Part{text += alias(kind)};
    }

    Spelling start_spelling(u64 cls) {
        using namespace jit_info;
        if (u32 rank = source_.learn(getArrayRank{cls}).ret) {
            u64 element = 0;
            u32 kind = source_.learn(getChildType{cls, &element}).ret;
            std::string commas(std::min(rank, kHighestRank) - 1, ',');
            return {cls, {part("", kind, element), {'[' + commas + ']'}}};
        }
        std::vector<Part> parts{{std::string(source_.template text<printClassName>(cls))}};
        u32 count = 0;
        while (u64 argument = source_.learn(getTypeInstantiationArgument{cls, count}).ret) {
            u32 kind = source_.learn(asCorInfoType{argument}).ret;
            parts.push_back(part(count++ == 0 ? "[" : ",", kind, argument));
        }
        if (count > 0) {
            parts.push_back({"]"});
        }
        return {cls, std::move(parts)};
    }

    // A name that is cut ends in a hash of the whole, and so stays distinct.
    std::string finish_spelling(const Spelling& spelling) const {
        std::string name;
        for (const Part& part : spelling.parts) {
            name += part.text;
            if (auto inner = types_.find(part.cls); inner != types_.end()) {
                name += inner->second;
            }
        }
        if (name.size() <= kLongestType) {
            return name;
        }
        char hash[24];
        std::snprintf(hash, sizeof hash, "...%016" PRIx64, u64{stable_hash(name).low});
        return name.substr(0, kLongestType) + hash;
    }

    Bytes type_or_alias(u64 cls) {
        u32 kind = source_.learn(jit_info::asCorInfoType{cls}).ret;
        return has_class(kind) ? type(cls) : alias(kind);
    }

    void append_parameters(u64 method, SIG_INFO& signature, std::string& name) {
        using namespace jit_info;
        u64 parameter = signature.args;
        for (u32 index = 0; index < signature.numArgs; index++) {
            if (!source_.may_ask_about(method, signature, parameter)) {
                return; // a listing then shows this callee with no signature
            }
            u64 cls = 0;
            u32 kind = source_.learn(getArgType{&signature, parameter, &cls}).ret;
            cls = has_class(kind) ? source_.learn(getArgClass{&signature, parameter}).ret : 0;
            name += index == 0 ? "" : ",";
            name += cls != 0 ? type(cls) : alias(kind);
            parameter = source_.learn(getArgNext{parameter}).ret;
        }
    }

    Source& source_;
    std::unordered_map<u64, std::string> types_;
};

} // namespace spmi
