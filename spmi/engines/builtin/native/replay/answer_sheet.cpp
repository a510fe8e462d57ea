#include "answer_sheet.h"

#include <cctype>

namespace spmi {

void AnswerSheet::add(Cause cause, const Name& subject, const Name& aspect, const Name& value,
                      bool bears) {
    if (!subject || !aspect || !value) {
        return;
    }
    char letter = static_cast<char>(cause);
    std::string answer(1, bears ? letter : static_cast<char>(std::toupper(letter)));
    for (const Name& part : {subject, aspect, value}) {
        answer += kEndOfPart;
        auto is_an_end = [](char each) { return each == kEndOfPart || each == kEndOfAnswer; };
        std::replace_copy_if(part->begin(), part->end(), std::back_inserter(answer), is_an_end,
                             '?');
    }
    answers_.insert(std::move(answer));
}

Name AnswerSheet::name_of(u64 handle) {
    auto [known, is_new] = known_names_.try_emplace(handle, "");
    if (is_new && handle != 0) {
        known->second = names_.of(handle);
    }
    return known->second;
}

Name AnswerSheet::owner_of(u64 field) {
    u64 owner = names_.owner_of(field);
    Name name = owner != 0 ? name_of(owner) : std::nullopt;
    return name ? name : "a class with no recorded name";
}

Name joined(const std::vector<Name>& parts) {
    std::string all;
    for (const Name& part : parts) {
        if (!part) {
            return std::nullopt;
        }
        all += &part == &parts.front() ? *part : ' ' + *part;
    }
    return all;
}

std::string AnswerSheet::written() const {
    std::string all;
    for (const std::string& answer : answers_) {
        all += answer + kEndOfAnswer;
    }
    return all;
}

} // namespace spmi
