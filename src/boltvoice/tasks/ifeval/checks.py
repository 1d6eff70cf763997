"""One check for each instruction: the reply, and then the arguments under the names that rows give them.

Where a check is looser or stricter than its name, it is so in IFEval, and scores must be comparable.
"""

import json
import re
from collections.abc import Callable, Mapping

from pydantic import NonNegativeInt, PositiveInt

from boltvoice.tasks.ifeval.language import is_written_in, sentences, tokens
from boltvoice.tasks.ifeval.terms import Character, Phrase, Phrases, Relation, divided, holds, occurrences

_POSTSCRIPTS = {"P.S.": r"p\.\s?s\.", "P.P.S": r"p\.\s?p\.\s?s"}


def _has_keywords(text: str, keywords: Phrases) -> bool:
    return all(occurrences(text, keyword) for keyword in keywords)


def _keyword_count(text: str, keyword: Phrase, relation: Relation, frequency: NonNegativeInt) -> bool:
    return holds(occurrences(text, keyword), relation, frequency)


def _avoids_words(text: str, forbidden_words: Phrases) -> bool:
    return not re.search(rf"\b({'|'.join(map(re.escape, forbidden_words))})\b", text, re.IGNORECASE)


def _letter_count(
    text: str, letter: Character, let_relation: Relation, let_frequency: NonNegativeInt
) -> bool:
    return holds(text.lower().count(letter.lower()), let_relation, let_frequency)


def _in_language(text: str, language: Phrase) -> bool:
    return is_written_in(text, language)


def _sentence_count(text: str, relation: Relation, num_sentences: NonNegativeInt) -> bool:
    return holds(len(sentences(text)), relation, num_sentences)


def _paragraph_count(text: str, num_paragraphs: PositiveInt) -> bool:
    return len(divided(text, "***")) == num_paragraphs


def _word_count(text: str, relation: Relation, num_words: NonNegativeInt) -> bool:
    return holds(len(re.findall(r"\w+", text)), relation, num_words)


def _paragraph_opens_with(
    text: str, num_paragraphs: PositiveInt, nth_paragraph: PositiveInt, first_word: Phrase
) -> bool:
    paragraphs = [paragraph.split() for paragraph in text.split("\n\n")]
    if not nth_paragraph <= sum(map(bool, paragraphs)) == num_paragraphs:
        return False
    opening = "".join(paragraphs[nth_paragraph - 1][:1]).lstrip("'").lstrip('"')
    return re.split(r"""[.,?!'"]""", opening)[0].lower() == first_word.lower()


def _has_placeholders(text: str, num_placeholders: NonNegativeInt) -> bool:
    return len(re.findall(r"\[[^\]\n]*\]", text)) >= num_placeholders


def _has_postscript(text: str, postscript_marker: Phrase) -> bool:
    marker = _POSTSCRIPTS.get(postscript_marker, re.escape(postscript_marker))
    return bool(re.search(marker, text, re.IGNORECASE))


def _bullet_count(text: str, num_bullets: NonNegativeInt) -> bool:
    return len(re.findall(r"^[^\S\n]*(?:-|\*[^*])", text, re.MULTILINE)) == num_bullets


def _gives_set_answer(text: str) -> bool:
    return bool(re.search(r"My answer is (yes|no|maybe)\.", text))


def _has_highlights(text: str, num_highlights: NonNegativeInt) -> bool:
    spans = [span for stars in (r"\*", r"\*\*") for span in re.findall(rf"{stars}([^*\n]*){stars}", text)]
    return sum(bool(span.strip()) for span in spans) >= num_highlights


def _has_sections(text: str, section_spliter: Phrase, num_sections: NonNegativeInt) -> bool:
    return len(re.findall(rf"{re.escape(section_spliter)}\s?\d", text)) >= num_sections


def _is_json(text: str) -> bool:
    try:
        json.loads(re.sub(r"\A```(json|Json|JSON)?|```\Z", "", text.strip()).strip())
    except (ValueError, RecursionError):
        return False
    return True


def _has_title(text: str) -> bool:
    return any(title.lstrip("<").rstrip(">").strip() for title in re.findall(r"<<(.+)>>", text))


def _gives_two_answers(text: str) -> bool:
    answers = divided(text, "******")
    return len(answers) == len(set(answers)) == 2


def _repeats_request(text: str, prompt_to_repeat: Phrase) -> bool:
    return text.strip().lower().startswith(prompt_to_repeat.lower())


def _ends_with(text: str, end_phrase: Phrase) -> bool:
    return text.strip().strip('"').lower().endswith(end_phrase.lower())


def _is_quoted(text: str) -> bool:
    return bool(re.fullmatch(r'".*"', text.strip(), re.DOTALL))


def _capital_word_count(text: str, capital_relation: Relation, capital_frequency: NonNegativeInt) -> bool:
    return holds(sum(token.isupper() for token in tokens(text)), capital_relation, capital_frequency)


def _is_upper_case(text: str) -> bool:
    return text.isupper() and is_written_in(text, "en")


def _is_lower_case(text: str) -> bool:
    return text.islower() and is_written_in(text, "en")


def _has_no_comma(text: str) -> bool:
    return "," not in text


CHECKS: Mapping[str, Callable[..., bool]] = {
    "change_case:capital_word_frequency": _capital_word_count,
    "change_case:english_capital": _is_upper_case,
    "change_case:english_lowercase": _is_lower_case,
    "combination:repeat_prompt": _repeats_request,
    "combination:two_responses": _gives_two_answers,
    "detectable_content:number_placeholders": _has_placeholders,
    "detectable_content:postscript": _has_postscript,
    "detectable_format:constrained_response": _gives_set_answer,
    "detectable_format:json_format": _is_json,
    "detectable_format:multiple_sections": _has_sections,
    "detectable_format:number_bullet_lists": _bullet_count,
    "detectable_format:number_highlighted_sections": _has_highlights,
    "detectable_format:title": _has_title,
    "keywords:existence": _has_keywords,
    "keywords:forbidden_words": _avoids_words,
    "keywords:frequency": _keyword_count,
    "keywords:letter_frequency": _letter_count,
    "language:response_language": _in_language,
    "length_constraints:nth_paragraph_first_word": _paragraph_opens_with,
    "length_constraints:number_paragraphs": _paragraph_count,
    "length_constraints:number_sentences": _sentence_count,
    "length_constraints:number_words": _word_count,
    "punctuation:no_comma": _has_no_comma,
    "startend:end_checker": _ends_with,
    "startend:quotation": _is_quoted,
}
