"""The words that files use for gases, units, columns and faults.

Every pattern applies to `fold`ed text. The languages are English, Spanish, Portuguese, French,
German, Indonesian and Chinese.
"""

import re
import unicodedata


def fold(text: str) -> str:
    """Return text in lower case, with no accents, subscripts, underscores or spare spaces."""
    plain = unicodedata.normalize("NFKD", text).casefold().replace("_", " ")
    if not plain.isascii():
        plain = "".join(c for c in plain if unicodedata.category(c) not in ("Mn", "Cf"))
    return " ".join(plain.split())


def words(latin: str, chinese: str = "(?!)") -> re.Pattern[str]:
    """Match whole Latin words, or Chinese ones, which have no spaces between them."""
    return re.compile(rf"(?<![a-z0-9])(?:{latin})(?![a-z0-9])|{chinese}")


_OXIDE = r"ox[iy]d[eoa]?(?: d[eo] carbon[eo])?"
_CARBON = r"(?:[ck]arbon ?|kohlen(?:stoff)?)"
_CARBONIC = r"(?:ga[sz]|anh?[iy]drid[eo]) carboni(?:c[ao]|que)"
# Stems allow for each language's ending and for the usual misspellings.
GAS_NAMES = {
    "c2h6": words(r"c ?2 ?h ?6|(?:ae?|e)th?an[eoa]?", "乙烷"),
    "c2h4": words(r"c ?2 ?h ?4|(?:ae?|e)th?(?:[iye]?l[ei]+|e)n[eoa]?", "乙烯"),
    "c2h2": words(r"c ?2 ?h ?2|a[cszk]+[ei]th?[iye]?l[ei]+n[eoa]?|eth?[iy]n[eoa]?", "乙炔"),
    "ch4": words(r"ch ?4|meth?an[eoa]?", "甲烷"),
    "co2": words(rf"c[o0] ?2|{_CARBON}?di ?(?:{_OXIDE}|oksida)|{_CARBONIC}", "二氧化碳"),
    "co": words(rf"co|{_CARBON}?mono? ?(?:{_OXIDE}|oksida)|ox[iy]d[eo] de carbon[eo]", "一氧化碳"),
    "h2": words(r"h ?2(?! ?[os]\b)|h?[iy]drog[ei]ni?[eo]?|wasserstoff", "氢气?"),
    "o2": words(r"o ?2|o(?:x|ks)[iy]g[ei]ni?[eo]?|sauerstoff", "氧气?"),
    "n2": words(r"n ?2|nitrog[ei]ni?[eo]?|azot[eo]|stickstoff", "氮气?"),
}

PERCENT = 10_000.0
UNITS_IN_PPM = {
    words(r"ppmv?(?: ?\(?v/v\)?)?|[uμ]l ?/ ?l|[uμ]mol ?/ ?mol|(?:ml|cm3) ?/ ?m3"): 1.0,
    words(r"ppbv?|nl ?/ ?l"): 0.001,
    words(r"ml ?/ ?l"): 1000.0,
    re.compile(r"(?:vol[ .-]*)?%(?: ?(?:vol|v/v))?|\b(?:percent|pct|ml ?/ ?100 ?ml)\b"): PERCENT,
}

_LIMIT = r"limit(?:e|s|es)?|thresholds?|setpoint|typical|umbral|seuil|grenzwerte?|batas"
# Words that make a column something other than a gas's concentration.
DERIVED = words(
    rf"{_LIMIT}|rates?|roc|trend|slope|delta|diff|difference|change|increase|increment|growth"
    r"|ratios?|rasio|razao|razon|relacao|relacion|rapport|verhaltnis|quotient|tasa|taxa|taux|laju"
    r"|variacion|variacao|variation|anstieg|anstiegsrate|total|sum|summe|tdcg|tcg|share|fraction"
    r"|rel|relative|log|log10|log2|ln|norm|normali[sz]ed|scaled|std|dev|score|status|state|flag"
    r"|quality|condition|code|error|uncertainty|lod|loq|baseline|previous|prev|lag|forecast"
    r"|predicted|pred|temp|temperature|pressure|unit|units|date|per|day|week|month|year"
    r"|dia|jour|tag|hari|alarm[ae]?s?|warning|caution|alert[ae]?",
    r"速率|比值|增长|增量|注意值|限值|阈值|报警|总烃|占比|[δ∆+]|/ ?(?:\d+ ?)?[a-z天日月]",
)
# Words that make a row something other than a sample.
SUMMARY = words(
    rf"{_LIMIT}|^condition \d$|^(?:(?:grand |sub)?totals?|sum|summe|gesamt|average|avg|mean|median"
    r"|min|max|minimum|maximum|std|stdev|count|lod|loq|uncertainty"
    r"|promedio|media|moyenne|mittelwert|jumlah)\W*$",
    "合计|总计|平均|最大|最小|注意值|限值",
)

_TRANSFORMER = r"transf(?:ormers?|ormador|ormateur|ormator|o)?|trafo|xfmr|xfr|trf|tx"
_IDENTIFIER = (
    r"id|name|no?|nr|num|number|numero|nummer|nomor|ref|tag|code|codigo|nombre|nome|nom|nama|kode"
    r"|designation|bezeichnung|del?|do|du|of|main|power"
)
_ASSET = r"asset|equipment|equip|equipo|equipamento|equipement|apparatus|device|unit|unidade?|unite"
_DATE = r"date|datetime|timestamp|fecha|data|datum|zeitstempel|horodatage|tanggal|tgl|sampled"
_SAMPLING = r"(?:probe|entnahme)\w*datum|proben?(?:ent)?nahme"
_CLOCK = r"time|hour|hora|heure|zeit|uhrzeit|zeitpunkt|waktu|jam"


def _named(nouns: str, chinese: str = "(?!)") -> re.Pattern[str]:
    """Match a header that is one of these nouns, alone or as in "ID of transformer"."""
    filler = rf"(?:{_IDENTIFIER}|[\W])*"
    return re.compile(rf"^{filler}(?:{nouns}){filler}$|^(?:{chinese})(?:名称|编号|名)?$")


# For each role, the best evidence comes first.
ROLE_NAMES = {
    "time": (
        words(rf"(?:sampl\w*|collect\w*) ?(?:{_DATE})|{_SAMPLING}", "[取采]样(?:日期|时间)"),
        words(rf"(?:{_DATE})\b.*(?:sampl|collect|muestr|amostra|coleta|prelev)\w*"),
        words(rf"{_DATE}|\w+datum|\w+date", "日期"),
        words(rf"{_CLOCK}|ts|day|epoch|when", "时间"),
    ),
    "clock": (words(_CLOCK, "时间|时刻"),),
    "transformer": (
        _named(_TRANSFORMER, "变压器|主变"),
        _named(rf"{_ASSET}|anlage|betriebsmittel", "设备"),
        _named(rf"(?:{_TRANSFORMER}|{_ASSET})? ?(?:serial|serie|seriennummer|s/n)"),
    ),
    "site": (_named("(?:sub)?station|site|plant|subestacion|subestacao|poste|gardu", "变电站"),),
    "phase": (_named("phase|fase|fasa|compartment|tank|oil source", "相别"),),
    "source": (
        _named(
            r"(?:data |sample )?(?:source|origin)|sample type|fuente|fonte|quelle",
            "来源",
        ),
    ),
    "label": (
        words(
            r"labels?|faults?|faulttype|class|diagnosis|finding|falla|fallo|falha|defeito|defaut"
            r"|fehler\w*|gangguan|diagnostico?|diagnose|clase|classe|klasse|etiqueta|target",
            "故障|标签|类别",
        ),
        words(
            r"type|tipo|typ|jenis|actual|act|result|category|condition|state|status", "类型|状态"
        ),
    ),
    "group": (_named("group"),),
    "sources": (_named("sources?"),),
}
# These name a transformer only in a file where their values repeat; otherwise they number rows.
MAYBE_TRANSFORMER = _named("id|name|tag|nombre|nome|nom|nama|(?:functional )?location|monitor|bank")
NOT_SAMPLE_TIME = words(
    r"manufactur\w*|install\w*|commission\w*|next|due|report\w*|receiv\w*|previous|fabrica\w*|zone",
    "投运|出厂",
)

LAB = words(r"lab\w*|manual|manuell?e?|off-? ?line|syringe", "实验室|离线")
NOT_DETECTED = re.compile(
    r"n[./ ]?d\.?|n\.?n\.?|b\.?d\.?l\.?|nil|tra[cz][aeo]s?|spuren|tr\.?|ttd"
    r"|(?:not?|nao|non) detect\w*|未检出|痕量"
    r"|(?:<|≤|less than|below) ?=? ?(?:[\d.,]+(?: ?ppm)?|[a-z. ]+)"
)
NOT_MEASURED = re.compile(
    r"|#?n[./]?a\.?|nan|null|none|n\.?[mb]\.?|not (?:measured|tested)|no data|[?/]|未测"
)
DASH = re.compile(r"[-‐–—−]+")

MONTHS = tuple(
    re.compile(stem)
    for stem in (
        *("jan|ene|jann", "fe[bv]|peb", "mar|mrz|maer", "a[pbv]r", "ma[yi]|mei", "jun|juin"),
        *("jul|juil", "aug|ag[ous]|aou", "se[pt]", "o[ckt]t|out", "no[vp]", "d[ei][czs]"),
    )
)
