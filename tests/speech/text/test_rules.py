"""Each kind of text that a caller may write down, and the look-alikes that must stay as they are."""

import re

import pytest

from boltvoice.speech.text.chunker import Chunker, chunks
from boltvoice.speech.text.languages import lexicon_for

READINGS = {
    "codes": """
        en | Your PIN is: 4821 | Your PIN is: four eight two one
        en | The code for the door is 4821 | The code for the door is four eight two one
        en | 4829 is your login code | four eight two nine is your login code
        en | A card ending in 4242 | A card ending in four two four two
        en | Use 4111 1111 1111 | Use four one one one, one one one one, one one one one
        en | It is 4155550132 | It is four one five five five five zero one three two
        en | Order #48213 ships today | Order number four eight two one three ships today
        en | Booking X7K29B is yours | Booking X seven K two nine B is yours
        en | See ORD-4821 | See ORD four eight two one
        en | Order 250 units | Order two hundred and fifty units
        en | Your account has 1500 points | Your account has one thousand five hundred points
        en | The number of guests is 120 | The number of guests is one hundred and twenty
        en | Your order is $125 | Your order is one hundred and twenty-five dollars
        en | It has 2500000 | It has two million five hundred thousand
        en | The phone is 799 | The phone is seven hundred and ninety-nine
        en | Call 999 or 112 | Call nine nine nine or one one two
        de | PLZ 10115 Berlin | PLZ eins null eins eins fünf Berlin
        de | Unter 030/123456 | Unter null drei null, eins zwei drei vier fünf sechs
        de | Ihre Kundennummer lautet 4821 | Ihre Kundennummer lautet vier acht zwei eins
        fr | Votre code est 4829 | Votre code est quatre huit deux neuf
        es | Llame al 612 345 678 | Llame al seis uno dos, tres cuatro cinco, seis siete ocho
        ru | Ваш код 4829 | Ваш код четыре восемь два девять
        zh | 验证码是4829 | 验证码是 4 8 2 9
    """,
    "minus": """
        it | Ci sono -4 gradi | Ci sono meno 4 gradi
        pl | Jest −3 °C | Jest minus 3 stopnie Celsjusza
        sv | Det är –12 grader | Det är minus 12 grader
        zh | 现在-3°C | 现在 负 3摄氏度
        es | Tarda 5-10 días | Tarda 5-10 días
    """,
    "decimals": """
        de | Es sind 21.375 Grad | Es sind einundzwanzig Komma drei sieben fünf Grad
        de | Bei 1.200 °C | Bei eintausendzweihundert Grad Celsius
        de | Es sind 3.512 km | Es sind dreitausendfünfhundertzwölf Kilometer
        fr | Il fait 18.5 °C | Il fait dix-huit virgule cinq degrés Celsius
        es | Hace 18.625 °C y 45.125 % | Hace 18,625 grados Celsius y 45,125 %
    """,
    "fractions": """
        en | Add 2 3/4 lb and 1⅓ cups | Add two and three quarters pounds and one and a third cups
        en | Add 1/2 tsp | Add one half teaspoon
        de | Nimm 1 1/2 Tabletten | Nimm eineinhalb Tabletten
        fr | Prenez 2 1/2 comprimés | Prenez deux et demi comprimés
        es | Tome 1 1/2 pastillas | Tome 1,5 pastillas
    """,
    "addresses": """
        en | Mail jo+a_1985@b.org | Mail jo plus a underscore one nine eight five at b dot org
        en | Open 10.0.0.12:8080 | Open ten dot zero dot zero dot twelve, port eight zero eight zero
        en | See fix-it.com/my_page | See fix dash it dot com slash my underscore page
        en | Follow @sam_lee | Follow at sam underscore lee
        de | An a_b@c-d.de | An a Unterstrich b ät c Bindestrich d Punkt de
        es | Escriba a a_b@c.es | Escriba a a guion bajo b arroba c punto es
    """,
    "abbreviations": """
        de | Mo. bis Fr. geöffnet | Montag bis Freitag geöffnet
        de | Mo-Fr und Sa. offen | Montag bis Freitag und Samstag offen
        de | Fr. Weber kommt am Fr. um 9 Uhr | Frau Weber kommt am Freitag um neun Uhr
        de | Am 3. Okt. 2026 | Am dritten Oktober zweitausendsechsundzwanzig
        en | Open Mon-Fri | Open Monday to Friday
        en | Look at the Sun | Look at the Sun
        fr | Du lun. au ven. ici | Du lundi au vendredi ici
        fr | Il y en a sept près de la mer | Il y en a sept près de la mer
        ru | Это на ул. Ленина | Это на ул Ленина
        es | A las 9 a. m. en EE. UU. hoy | A las 9 a m en EE UU hoy
        nl | Neem bijv. Utrecht | Neem bijv Utrecht
    """,
    "timestamps": """
        en | 2026-03-01T18:05:00-05:00 | March first twenty twenty-six at six oh five PM UTC minus five
        en | At 2026-03-14 00:00:00Z | At March fourteenth twenty twenty-six at twelve AM UTC
        en | At 09:30:00+05:30 | At nine thirty AM UTC plus five thirty
        en | Open 09:00-11:00 | Open nine o'clock to eleven o'clock
        de | Am 2026-03-14T09:30:00Z | Am vierzehnten März zweitausendsechsundzwanzig um neun Uhr dreißig UTC
        es | El 2026-03-14T09:30:00.123+01:00 | El 14 de marzo de 2026, 9:30 UTC más 1
    """,
    "keys and markup": """
        en | Press * or # now | Press star or pound now
        en | Dial *123*1# now | Dial star one two three star one pound now
        en | Use the * key | Use the star key
        en | Press [1] or <Enter> | Press one or Enter
        en | Press *Start* for *20* more | Press Start for twenty more
        en | Done. *keep refrigerated* | Done. keep refrigerated
        en | Done. *Requires a deposit* | Done. Requires a deposit
        en | Savings (checking account) | Savings, checking account,
        en | It *looks* good (clears throat) | It looks good
        en | \x1b[1;32mReady\x1b[0m \x1b]0;title\x07now | Ready now
        de | Drücken Sie die # oder * | Drücken Sie die Raute oder Stern
        es | Pulse # ahora | Pulse almohadilla ahora
    """,
    "roman numerals": """
        en | World War I ended | World War one ended
        en | Henry VIII saw Rocky III | Henry the eighth saw Rocky three
        en | Queen Elizabeth I ruled | Queen Elizabeth the first ruled
        en | Tell Henry I need the part I lost | Tell Henry I need the part I lost
        en | An IV drip in size XL | An IV drip in size XL
        fr | Louis XIV au XVIIe siècle | Louis quatorze au dix-septième siècle
        de | Ludwig XIV. war da | Ludwig der vierzehnte war da
    """,
    "units and agreement": """
        en | It ran 2h15m, then 5m 30s | It ran two hours fifteen minutes, then five minutes thirty seconds
        en | Wait 30s | Wait thirty seconds
        en | It takes PT1H5M | It takes one hour five minutes
        en | Turn in 30m | Turn in thirty meters
        fr | 1 minute, 21 personnes, 1 jour | une minute, vingt et une personnes, un jour
        fr | Il reste 1h 30m | Il reste une heure trente minutes
        de | Noch 1 Tag und 1 Woche | Noch ein Tag und eine Woche
        de | In 1 Stunde für 1 Monat | In einer Stunde für einen Monat
        de | Gleis 1 Richtung Bonn | Gleis eins Richtung Bonn
        es | 1 día, 21 horas y 1h 5m | un día, veintiuna horas y una hora 5 minutos
        es | El 1 de mayo | El 1 de mayo
        ru | Через 1 минуту или 2 недели | Через одну минуту или две недели
    """,
}
CASES = [
    pytest.param(*line.strip().split(" | "), id=f"{kind}-{at}")
    for kind, table in READINGS.items()
    for at, line in enumerate(table.strip().split("\n"))
]


@pytest.mark.parametrize(("language", "text", "said"), CASES)
def test_text_is_read_as_it_was_meant_however_it_arrives(language, text, said):
    whole = chunks(f"{text}.", language)
    assert " ".join(chunk.text for chunk in whole).rstrip(".") == said
    chunker = Chunker(language)
    assert [
        chunk for character in f"{text}." for chunk in chunker.feed(character)
    ] + chunker.finish() == whole


@pytest.mark.parametrize("text", ["Your door code is 4821.", "Your code:\n4821", "Please call us at 4821."])
def test_a_label_in_an_earlier_chunk_still_makes_a_code(text):
    chunker, found = Chunker(), []
    for character in text:
        found += [*chunker.feed(character), chunker.hurry(1)]
    assert "four eight two one" in (list(filter(None, found)) + chunker.finish())[-1].text


@pytest.mark.parametrize(
    ("language", "text"),
    [("es", "Claro. "), ("pl", "Ok. "), ("ru", "Да. "), ("fr", "Face à la mer. "), ("en", "It is the Sun. ")],
)
def test_a_sentence_that_ends_in_a_plain_word_waits_for_nothing(language, text):
    assert len(Chunker(language).feed(text)) == 1


@pytest.mark.parametrize(
    ("language", "text"),
    [("es", "Abrimos a las 9 a. m. Venga pronto."), ("de", "Offen Mo. bis Fr. Kommen Sie.")],
)
def test_an_abbreviation_may_still_end_a_sentence(language, text):
    assert len(chunks(text, language)) == 2


def test_an_unknown_language_is_warned_of_once(caplog):
    lexicon_for.cache_clear()
    for language in ("tl", "ja", "english", "english"):
        assert re.search("3", chunks("Take 3.", language)[0].text)
    assert ["'english' is not a language code" in message for message in caplog.messages] == [True]
