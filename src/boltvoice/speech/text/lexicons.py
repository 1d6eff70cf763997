"""Each language's words for signs, units and abbreviations, for text normalization."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Noun:
    one: str
    many: str
    feminine: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Lexicon:
    language: str
    locale: str  # CLDR's name for it.
    worded: bool = True  # Whether every number is put into words here, and none left to the voice.
    thousands: str  # The characters that may group digits.
    months: tuple[str, ...]
    signs: Mapping[str, str]
    currencies: Mapping[str, Noun] = field(default_factory=dict)
    cents: Mapping[str, Noun] = field(default_factory=dict)
    units: Mapping[str, Noun] = field(default_factory=dict)
    scales: Mapping[str, Noun] = field(default_factory=dict)
    leading: Mapping[str, str]  # Abbreviations that more words must follow, such as titles,
    trailing: Mapping[str, str]  # and those that may end a sentence.


def words(table: str) -> dict[str, str]:
    """Reads "a b: word; c: other", in which several spellings may share an entry."""
    entries = (entry.rsplit(":", 1) for entry in table.split(";"))
    return {key: " ".join(word.split()) for keys, word in entries for key in keys.split()}


def _nouns(table: str) -> dict[str, Noun]:
    """As `words`. "foot/feet" gives both numbers, "mile(s)" is short for that, and "!" marks a feminine."""

    def noun(entry: str) -> Noun:
        one, _, many = entry.removeprefix("!").partition("/")
        plural = (many or one).replace("(s)", "s").replace("(n)", "n")
        return Noun(one.replace("(s)", "").replace("(n)", ""), plural, entry.startswith("!"))

    return {key: noun(entry) for key, entry in words(table).items()}


_ENGLISH = Lexicon(
    language="en",
    locale="en",
    thousands=",",
    months=(
        *("January", "February", "March", "April", "May", "June", "July"),
        *("August", "September", "October", "November", "December"),
    ),
    signs=words(
        """&: and; +: plus; −: minus; ×: times; ÷: divided by; =: equals; <: less than; >: greater than;
        ≤: at most; ≥: at least; ±: plus or minus; ~ ≈: about; @: at; # №: number; %: percent; °: degrees;
        ^: to the power of; range →: to; per: per; fraction: over; decimal version: point; dot: dot;
        slash: slash; ½: a half; ¼: a quarter; ¾: three quarters; ²: squared; ³: cubed; at: at;
        underscore: underscore; dash: dash; port: port; hash: pound; star: star"""
    ),
    currencies=_nouns(
        """$ US$ USD: dollar(s); € EUR: euro(s); £ GBP: pound(s); ¥ JPY: yen; ₹ INR: rupee(s); ₩ KRW: won;
        CHF: Swiss franc(s); C$ CA$ CAD: Canadian dollar(s); A$ AU$ AUD: Australian dollar(s); CNY: yuan;
        R$ BRL: real/reais; ₽: ruble(s); ¢: cent(s)"""
    ),
    cents=_nouns("$ US$ USD € EUR C$ CA$ CAD A$ AU$ AUD: cent(s); £ GBP: penny/pence; ₹ INR: paisa/paise"),
    units=_nouns(
        """%: percent; °C ℃: degree(s) Celsius; °F ℉: degree(s) Fahrenheit; °: degree(s);
        km/h kph: kilometer(s) per hour; mph: mile(s) per hour; m/s: meter(s) per second; km: kilometer(s);
        m: meter(s); cm: centimeter(s); mm: millimeter(s); m²: square meter(s); mi: mile(s); ft: foot/feet;
        ″: inch/inches; kg: kilogram(s); g: gram(s); mg: milligram(s); lb lbs: pound(s); oz: ounce(s);
        l L: liter(s); ml mL: milliliter(s); tsp: teaspoon(s); tbsp: tablespoon(s); h hr hrs: hour(s);
        min mins: minute(s); s sec secs: second(s); ms: millisecond(s); kB KB: kilobyte(s); MB: megabyte(s);
        GB: gigabyte(s); TB: terabyte(s); Mbps: megabit(s) per second; Gbps: gigabit(s) per second;
        Hz: hertz; kHz: kilohertz; MHz: megahertz; GHz: gigahertz; V: volt(s); W: watt(s); kW: kilowatt(s);
        kWh: kilowatt hour(s); mAh: milliamp hour(s); dB: decibel(s); MP: megapixel(s)"""
    ),
    scales=_nouns("k K thousand: thousand; m M million: million; B bn billion: billion; trillion: trillion"),
    leading=words(
        """Dr.: Doctor; Mr.: Mister; Mrs.: Missus; Ms.: Miz; Prof.: Professor; Capt.: Captain; Mt.: Mount;
        Sgt.: Sergeant; Lt.: Lieutenant; Rev.: Reverend; Sen.: Senator; Gov.: Governor;
        St.: Saint; e.g. E.g.: for example; i.e. I.e.: that is; vs.: versus; approx. Approx.: approximately;
        incl.: including; excl.: excluding; ext. Ext.: extension; Apt.: apartment; Tel. tel.: telephone"""
    ),
    trailing=words(
        """etc.: et cetera; Jr.: Junior; Sr.: Senior; Inc.: Incorporated; Ltd.: Limited; Co.: Company;
        Ave.: Avenue; Rd.: Road; Blvd.: Boulevard; Dept. dept.: department; Jan.: January; Feb.: February;
        Mar.: March; Apr.: April; Jun.: June; Jul.: July; Aug.: August; Sep. Sept.: September; Oct.: October;
        Nov.: November; Dec.: December; Tues.: Tuesday; Thur. Thurs.: Thursday; appt. Appt.: appointment;
        Ste.: Suite; Bldg.: Building; Corp.: Corporation"""
    ),
)

_FRENCH = Lexicon(
    language="fr",
    locale="fr",
    thousands=" .",
    months=(
        *("janvier", "février", "mars", "avril", "mai", "juin", "juillet"),
        *("août", "septembre", "octobre", "novembre", "décembre"),
    ),
    signs=words(
        """&: et; +: plus; −: moins; ×: fois; ÷: divisé par; =: égale; <: inférieur à; >: supérieur à;
        ≤: au plus; ≥: au moins; ±: plus ou moins; ~ ≈: environ; @: arobase; # №: numéro; %: pour cent;
        °: degrés; ^: puissance; range →: à; per: par; fraction: sur; decimal: virgule; version dot: point;
        slash: barre oblique; ½: un demi; ¼: un quart; ¾: trois quarts; ²: au carré; ³: au cube; at: à;
        underscore: tiret bas; dash: tiret; port: port; hash: dièse; star: étoile"""
    ),
    currencies=_nouns(
        """€ EUR: euro(s); $ US$ USD: dollar(s); £ GBP: !livre(s); ¥ JPY: yen(s); CHF: franc(s) suisse(s);
        CAD: dollar(s) canadien(s); ₹ INR: !roupie(s)"""
    ),
    cents=_nouns("€ EUR CHF: centime(s); $ US$ USD CAD: cent(s); £ GBP: penny/pence"),
    units=_nouns(
        """%: pour cent; °C ℃: degré(s) Celsius; °F ℉: degré(s) Fahrenheit; °: degré(s);
        km/h: kilomètre(s) par heure; km: kilomètre(s); m: mètre(s); cm: centimètre(s); mm: millimètre(s);
        m²: mètre(s) carré(s); kg: kilo(s); g: gramme(s); mg: milligramme(s); l L: litre(s);
        cl: centilitre(s); ml: millilitre(s); h: !heure(s); min: !minute(s); s: !seconde(s);
        Mo MB: mégaoctet(s); Go GB: gigaoctet(s); To TB: téraoctet(s); Hz: hertz; GHz: gigahertz; V: volt(s);
        W: watt(s); kW: kilowatt(s); kWh: kilowattheure(s); mAh: milliampère(s)-heure(s)"""
    ),
    scales=_nouns("k: mille; M million millions: million(s); Md milliard milliards: milliard(s)"),
    leading=words(
        """M.: Monsieur; MM.: Messieurs; Mme Mme.: Madame; Mlle Mlle.: Mademoiselle; Dr Dr.: Docteur;
        Pr Pr.: Professeur; env.: environ; ex.: exemple; av.: avenue; n° N°: numéro; tél. Tél.: téléphone;
        bd. Bd.: boulevard; réf. Réf.: référence; p.ex.: par exemple; cf.: voir"""
    ),
    trailing=words("etc.: et cetera"),
)

_GERMAN = Lexicon(
    language="de",
    locale="de",
    thousands=".",
    months=(
        *("Januar", "Februar", "März", "April", "Mai", "Juni", "Juli"),
        *("August", "September", "Oktober", "November", "Dezember"),
    ),
    signs=words(
        """&: und; +: plus; −: minus; ×: mal; ÷ fraction: durch; =: gleich; <: kleiner als; >: größer als;
        ≤: höchstens; ≥: mindestens; ±: plus minus; ~ ≈: etwa; @: ät; # №: Nummer; %: Prozent; °: Grad;
        ^: hoch; range: bis; →: nach; per: pro; decimal: Komma; version dot: Punkt; slash: Schrägstrich;
        ½: einhalb; ¼: ein Viertel; ¾: drei Viertel; ²: hoch zwei; ³: hoch drei; at: um;
        underscore: Unterstrich; dash: Bindestrich; port: Port; hash: Raute; star: Stern"""
    ),
    currencies=_nouns(
        "€ EUR Euro: Euro; $ US$ USD: Dollar; £ GBP: Pfund; ¥ JPY: Yen; CHF: Franken; ₹ INR: !Rupie(n)"
    ),
    cents=_nouns("€ EUR Euro $ US$ USD: Cent; £ GBP: Penny/Pence; CHF: Rappen"),
    units=_nouns(
        """%: Prozent; °C ℃: Grad Celsius; °F ℉: Grad Fahrenheit; °: Grad; km/h: Kilometer pro Stunde;
        km: Kilometer; m: Meter; cm: Zentimeter; mm: Millimeter; m²: Quadratmeter; kg: Kilogramm; g: Gramm;
        mg: Milligramm; l L: Liter; ml: Milliliter; h Std Stunde: !Stunde(n); min Min Minute: !Minute(n);
        s: !Sekunde(n); MB: Megabyte; GB: Gigabyte; TB: Terabyte; Hz: Hertz; GHz: Gigahertz; V: Volt; W: Watt;
        kW: Kilowatt; kWh: !Kilowattstunde(n); mAh: !Milliamperestunde(n); Uhr: Uhr"""
    ),
    scales=_nouns(
        "Mio Mio. Million Millionen: !Million/Millionen; Mrd Mrd. Milliarde Milliarden: !Milliarde(n)"
    ),
    leading=words(
        """Dr.: Doktor; Prof.: Professor; Hr.: Herr; Fr.: Frau; z.B.: zum Beispiel; d.h.: das heißt;
        u.a.: unter anderem; bzw.: beziehungsweise; ca.: circa; Nr.: Nummer; inkl.: inklusive;
        zzgl.: zuzüglich; ggf.: gegebenenfalls; evtl.: eventuell; Tel.: Telefon; St.: Sankt;
        Mio.: Millionen; Mrd.: Milliarden; bzgl.: bezüglich; exkl.: exklusive; vgl.: vergleiche;
        Abt.: Abteilung"""
    ),
    trailing=words(
        "usw.: und so weiter; etc.: et cetera; Str.: Straße; MwSt.: Mehrwertsteuer; "
        "max.: maximal; mind.: mindestens"
    ),
)

LEXICONS = {lexicon.language: lexicon for lexicon in (_ENGLISH, _FRENCH, _GERMAN)}


def primary_language(tag: str) -> str:
    """Return the language of a tag such as "en-GB" or "de_AT"."""
    return tag.strip().replace("_", "-").partition("-")[0].lower()
