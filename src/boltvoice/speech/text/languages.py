"""A lexicon for every language.

English, French and German have whole ones. For the rest, the voice reads plain numbers itself, and the
lexicon has only what the voice would get wrong.
"""

import logging
from functools import cache

from boltvoice.speech.text import cldr
from boltvoice.speech.text.lexicons import LEXICONS, Lexicon, words

logger = logging.getLogger(__name__)

# A language that is missing here gets the sign itself, which eSpeak says in English.
_MINUS = words(
    """es pt gl: menos; it: meno; ca: menys; nl af: min; ru bg sr mk kk: минус; uk be: мінус; zh yue: 负;
    pl sv da no nb nn ro hr bs sl lt id lb: minus; cs sk is: mínus; fi et: miinus; hu: mínusz; lv: mīnus;
    tr: eksi; el: μείον; ar: سالب; fa: منفی; he: מינוס; hi ne: माइनस; ja: マイナス; ko: 마이너스; vi: âm;
    th: ลบ; ka: მინუს; cy: minws; sw: hasi"""
)
_SIGNS = {
    "es": "dot: punto; @: arroba; underscore: guion bajo; dash: guion; slash: barra; +: más; port: puerto; "
    "hash: almohadilla; star: asterisco",
    "it": "dot: punto; @: chiocciola; underscore: trattino basso; dash: trattino; slash: barra; +: più; "
    "port: porta; hash: cancelletto; star: asterisco",
    "pt": "dot: ponto; @: arroba; underscore: sublinhado; dash: hífen; slash: barra; +: mais; port: porta; "
    "hash: cerquilha; star: asterisco",
    "nl": "dot: punt; @: apenstaartje; underscore: liggend streepje; dash: streepje; slash: schuine streep; "
    "port: poort; hash: hekje; star: sterretje",
    "pl": "dot: kropka; @: małpa; underscore: podkreślnik; dash: myślnik; slash: ukośnik; hash: krzyżyk; "
    "star: gwiazdka",
    "ru": "dot: точка; @: собака; underscore: нижнее подчёркивание; dash: дефис; slash: слэш; +: плюс; "
    "port: порт; hash: решётка; star: звёздочка",
    "sv": "dot: punkt; @: snabel-a; underscore: understreck; dash: bindestreck; slash: snedstreck; "
    "hash: fyrkant; star: stjärna",
    "zh": "dot: 点; @: 艾特; underscore: 下划线; dash: 横杠; slash: 斜杠; +: 加; port: 端口; "
    "hash: 井号; star: 星号",
}
_ENGLISH_SIGNS = "dot @ underscore dash slash + port hash star"
# Abbreviations that more words must follow, and after the bar those that may end a sentence.
_ABBREVIATIONS = {
    "es": "av avda c dña srta sres lic ing núm tel aprox pág ej dpto sta sto EE | "
    "etc UU ud uds máx mín izq dcha",
    "it": "sig dott sig.ra dott.ssa avv ing tel pag es ca p.za v.le | ecc",
    "pt": "av srta n eng tel aprox pág ex apto sta | etc ltda máx mín",
    "nl": "dhr mevr mw ir drs bijv bv ca nr tel incl excl ong t.o.v o.a d.w.z i.v.m | enz etc",
    "pl": "ul al pl os godz ok np tj tzn tzw nr tel św mgr inż dr prof m.in ds im ws woj | itd itp tys min",
    "ru": "ул пр просп пер пл д кв им тел напр ок стр корп т.е т.к св проф "
    "г т е | руб коп тыс млн мин др т.д т.п",
    "sv": "kl t.ex bl.a ca nr tel dvs d.v.s inkl exkl s.k fr.o.m t.o.m ang | osv m.m etc",
    "da": "kl f.eks bl.a ca nr tlf dvs inkl hr | osv",
    "no": "kl f.eks bl.a ca nr tlf dvs inkl | osv",
    "fi": "esim mm n puh ns | jne ym",
    "cs": "ul nám č např tj tzv tel ing mgr mudr sv | atd apod hod",
    "uk": "вул просп пл буд кв тел напр ім м | грн тис р",
    "tr": "cad sok mah no tel örn sn doç | vb vs",
}


@cache
def lexicon_for(language: str) -> Lexicon:
    """`language` is a primary tag, such as "es". One that names no language is warned of, once."""
    if language in LEXICONS:
        return LEXICONS[language]
    if (locale := cldr.locale_of(language)) is None:
        logger.warning(
            "%.20r is not a language code, so numbers are not put into words. Use one such as en, fr or de.",
            language,
        )
    locale = locale or "en"
    signs = {name: LEXICONS["en"].signs[name] for name in _ENGLISH_SIGNS.split()}
    signs |= words(_SIGNS[language]) if language in _SIGNS else {}
    leading, _, trailing = _ABBREVIATIONS.get(language, "").partition("|")
    return Lexicon(
        language=language,
        locale=locale,
        worded=False,
        thousands="." if cldr.has_decimal_comma(locale) else ",",
        months=cldr.months(locale),
        signs=signs | {"−": _MINUS.get(language, "−")},
        leading={f"{short}.": short for short in leading.split()},
        trailing={f"{short}.": short for short in trailing.split()},
    )
