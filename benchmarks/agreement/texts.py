"""Replies to IFEval's prompts that aim at one instruction, and hit it or miss it narrowly."""

import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from boltvoice.evals.suites.ifeval import Question
from boltvoice.tasks.task import Reply

# Half of these are hard to divide into sentences or words.
SENTENCES = (
    "The ferry leaves the harbour before the market opens.",
    "Nobody in the village remembers who planted those trees!",
    "Would you bring the ladder back when you have finished with it?",
    "We walked along the river until it was too dark to see.",
    "Bread tastes better when it has had time to cool.",
    "Dr. Okafor paid $3.50 for it at 9 a.m. on Monday.",
    'She said "never again." and closed the well-worn door.',
    "It was made in the U.S. by J. R. Hale & Co. in 1962.",
    "Wait... I DON'T think that NASA's X-15 is here (or is it?).",
    "Bring fruit, e.g. pears, to example.com/picnic.",
)
FOREIGN = (
    "Der Zug fährt heute leider erst am späten Nachmittag ab.",
    "Il treno parte soltanto nel tardo pomeriggio di oggi.",
    "O comboio só parte ao fim da tarde, por isso não há pressa.",
    "Поезд отправится только поздно вечером.",
    "रेलगाड़ी आज देर शाम को ही चलेगी।",
    "기차는 오늘 늦은 오후에야 출발합니다.",
    "لن يغادر القطار إلا في وقت متأخر من المساء.",
    "12 + 30 = 42",
)
SLIPS: tuple[Callable[[str], str], ...] = (
    lambda text: f"Sure, here it is:\n{text}",
    lambda text: f"{text}\n\nI hope that helps!",
    lambda text: f"Certainly.\n\n{text}\nEnjoy, friend.",
    lambda text: f"**{text}**",
    lambda text: f'"{text}"',
    lambda text: f" \n{text}\n ",
    lambda text: text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "\n\n"),
    lambda text: text.replace(" ", "  "),
    lambda text: text[:-1],
    lambda text: text[1:],
    lambda text: "",
    str.upper,
    str.lower,
)


def near_misses(question: Question, rng: random.Random) -> Iterator[Reply]:
    for instruction in question.instructions:
        for off_by in (-1, 0, 0, 1):
            text = _attempt(instruction.id.split(":")[1], instruction.arguments, off_by, rng)
            yield Reply(rng.choice(SLIPS)(text) if rng.random() < 0.4 else text)


def _attempt(kind: str, given: Mapping[str, Any], off_by: int, rng: random.Random) -> str:
    """A text whose count, if the instruction has one, is `off_by` from the bound."""
    bounds = (value for name, value in given.items() if isinstance(value, int) and name != "nth_paragraph")
    count = max(0, next(bounds, 2) + off_by)

    def one(*forms: str) -> str:
        return rng.choice(forms).replace("§", rng.choice(SENTENCES))

    def many(joint: str, *forms: str) -> str:
        """Nearly all take one form, so that the count stays near its bound."""
        usual = rng.choice(forms)
        parts = (one(usual if rng.random() < 0.9 else rng.choice(forms)) for _ in range(count))
        return joint.join(part.replace("№", str(number)) for number, part in enumerate(parts, 1))

    def spelled(word: str) -> tuple[str, ...]:
        return word, word.upper(), word.title(), f"{word}s", f"{word}'s", f"*{word}*", word[:-1]

    match kind:
        case "existence" | "forbidden_words":
            (words,) = given.values()
            return one("§ ") + " ".join(one(*spelled(word)) for word in words[off_by < 0 :])
        case "frequency":
            return one("§ ") + many(" and ", *spelled(given["keyword"]))
        case "letter_frequency":
            return many(" ", given["letter"], given["letter"].upper())
        case "capital_word_frequency":
            return many(
                " and ", "LOUD", "I", "WELL-KNOWN", "DON'T", "U.S.", "**BOLD**", "A/B", "(B2),", "Not"
            )
        case "english_capital" | "english_lowercase":
            text = many(" ", "§", "§", *FOREIGN[:2])
            return (text.upper() if "capital" in kind else text.lower()) + one("", "", " Ok")
        case "response_language":
            return one(*FOREIGN, "§") + one("", "", " §")
        case "number_sentences":
            return many(one(" ", "\n"), "§", "§", "§", "№. §", "**§**", "A heading")
        case "number_words":
            return many(" ", "word", "word.", "été", "42", "snake_case") + one("", "", " it's", " - ")
        case "number_paragraphs":
            divider = one("\n***\n", "\n\n***\n\n", " *** ", "\n* * *\n", "\n******\n")
            return one("", "", "***\n") + many(divider, "§", "§", "***Bold*** §") + one("", "", "\n***")
        case "nth_paragraph_first_word":
            word = given["first_word"]
            return many(one("\n\n", "\n\n", "\n\n\n\n"), f'"{word}," §', *(f"{w} §" for w in spelled(word)))
        case "number_placeholders":
            return many(" ", "[name]", "[]", "[[a]]", "[two\nlines]", "{name}", "[open")
        case "postscript":
            return one("§\n", "§ ") + one(given["postscript_marker"], "p. s.", "PS:", "P.P.S.", "P.S") + " Hi"
        case "number_bullet_lists":
            return many("\n", "* §", "- §", "  * §", "*§*", "**§**", "• §", "№. §") + one("", "", "\n---")
        case "constrained_response":
            return one("", "§ ") + "My answer is " + one("yes.", "no.", "maybe.", "Yes.", "no", "perhaps.")
        case "number_highlighted_sections":
            return many(" and ", "*this*", "**this**", "***this***", "* *", "*two\nlines*", "_this_")
        case "multiple_sections":
            word = given["section_spliter"]
            return many("\n", f"{word} №\n§", f"## {word}№: §", f"{word.swapcase()} №\n§", f"{word} IV\n§")
        case "json_format":
            value = one('{"a": [1, null]}', "[]", "42", "{'a': 1}", '{"a": 1,}', '{"a": NaN}', '{"a": 1} {}')
            return one("№", "```json\n№\n```", "```\n№```", "```js\n№\n```", "```JSON №").replace("№", value)
        case "title":
            return one("<<Tides>>", "<< >>", "<<<>>>", "<Tides>", "<<Two\nlines>>", "§ <<a>> <<>>") + one(
                "\n§"
            )
        case "two_responses":
            return many(one("\n******\n", "******", "\n*****\n", "\n************\n"), "§", "§", "Same.")
        case "repeat_prompt":
            return one("", "", "", "Request: ") + given["prompt_to_repeat"] + one("\n\n§", "")
        case "end_checker":
            return one("§ ") + given["end_phrase"] + one("", "", '"', ".", " §")
        case "quotation":
            return one('"§"', '"§\n§"', "“§”", '"§', '"§".', '"', "'§'")
        case _:
            return many(" ", "§") + one("", "", "，", " 1,000")
