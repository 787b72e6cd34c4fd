"""The words that files use for gases, units, columns and faults.

Every pattern applies to `fold`ed text. The languages are English, Spanish, Portuguese, French,
German, Indonesian and Chinese.
"""

import re
import unicodedata

from models.channels import GAS_CHANNELS, OIL_CHANNELS


def fold(text: str) -> str:
    """Return text in lower case, with no accents, subscripts, underscores or spare spaces."""
    plain = unicodedata.normalize("NFKD", text).casefold().replace("_", " ")
    if not plain.isascii():
        plain = "".join(c for c in plain if unicodedata.category(c) not in ("Mn", "Cf"))
    return " ".join(plain.split())


def words(latin: str, chinese: str = "(?!)") -> re.Pattern[str]:
    """Match whole Latin words, or Chinese ones, which have no spaces between them."""
    return re.compile(rf"(?<![a-z0-9])(?:{latin})(?![a-z0-9])|{chinese}")


GAS_NAMES = {gas.name: words(gas.headers, gas.chinese_headers) for gas in GAS_CHANNELS}
OIL_NAMES = {each.name: words(each.headers, each.chinese_headers) for each in OIL_CHANNELS}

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


SERIAL = _named(rf"(?:{_TRANSFORMER}|{_ASSET})? ?(?:serial|serie|seriennummer|s/n)")
# For each role, the best evidence comes first.
ROLE_NAMES = {
    "time": (
        words(rf"(?:sampl\w*|collect\w*) ?(?:{_DATE})|{_SAMPLING}", "[取采]样(?:日期|时间)"),
        words(rf"(?:{_DATE})\b.*(?:sampl|collect|muestr|amostra|coleta|prelev)\w*"),
        words(rf"{_DATE}|\w+datum|\w+date", "日期"),
        words(rf"{_CLOCK}|ts|stamp|day|epoch|when", "时间"),
    ),
    "clock": (words(_CLOCK, "时间|时刻"),),
    "transformer": (
        _named(_TRANSFORMER, "变压器|主变"),
        _named(rf"{_ASSET}|anlage|betriebsmittel", "设备"),
        SERIAL,
    ),
    "site": (_named("(?:sub)?station|site|plant|subestacion|subestacao|poste|gardu", "变电站"),),
    "phase": (_named("phase|fase|fasa", "相别"),),
    "compartment": (_named("compart[ie]?mento?|tank|oil source"),),
    "apparatus": (_named(r"appr ?type|(?:apparatus|equipment|equip|asset) ?type"),),
    "exclude": (_named("excluded?"),),
    "kinds": (_named("kinds?"),),
    "remark": (_named("remarks?"), _named("reason|comments?|notes?")),
    "year": (_named("year|yyyy|yr|ano|anio|annee|jahr|tahun", "年份?"),),
    "month": (_named("month|mon|mm|mes|mois|monat|bulan", "月份?"),),
    "day": (_named("day|dd|dia|jour|tag|hari|tanggal", "日"),),
    "hour": (_named("hours?|hh|hr|hora|heure|stunde|jam", "小?时"),),
    "minute": (_named("minutes?|min|minuto|menit", "分钟?"),),
    "second": (_named("seconds?|sec|ss|segundo|seconde|sekunde|detik", "秒"),),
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
# The columns of a long layout, which has one value a row.
POINT_ROLE_NAMES = {
    "tag": _named(
        r"(?:pi )?(?:tag ?(?:path)?|point)|path|field|metric|param\w+|variable|gas|analyte"
    ),
    "value": words(
        r"(?:float|int|num)?(?:value|val)|valor|valeur|(?:mess)?wert|nilai|result(?:ado|at)?"
        r"|concentra\w+|reading|ppm|avg|average|mean",
        "值|含量|浓度|结果",
    ),
    "unit": _named(
        r"(?:eng ?)?units?|uom|unit of measure\w*|unidade?|unite|einheit|satuan", "单位"
    ),
    "quality": _named(r"quality|data ?integrity|status|(?:is ?)?good|questionable"),
}
# These name a transformer only in a file where their values repeat; otherwise they number rows.
MAYBE_TRANSFORMER = _named("id|name|tag|nombre|nome|nom|nama|(?:functional )?location|monitor|bank")
# These vary among the samples of one transformer.
ABOUT_THE_SAMPLE = words(
    r"by|tech\w*|operat\w+|operador|analyst|sampl\w+|muestra|amostra|probe\w*|lab\w*|remarks?|notes?"
    r"|comm?ent\w*|observ\w+|bemerk\w+|reason|\w*status|state|estado|condition|result\w*|grade|code"
    r"|quality|alarms?|fault|diagnos\w+|method|weather|season|quarter|week\w*|shift|batch|order|job"
    r"|report|container|syringe|colou?r|tap|position|table|start|stop",
    "备注|结论|状态|人",
)
NOT_SAMPLE_TIME = words(
    r"manufactur\w*|install\w*|commission\w*|next|due|report\w*|receiv\w*|previous|fabrica\w*|zone",
    "投运|出厂",
)

# The word that each adds to a unit's name, the most particular first.
COMPARTMENTS = {
    "selector": words(r"(?:(?:o?ltc|tap) )?(?:selector|seletor|selecteur|wahler|sel)", "选择开关"),
    "diverter": words(r"(?:o?ltc )?(?:divert[eo]r(?: switch)?|div|lastumschalter)", "切换开关"),
    "tap changer": words(
        r"(?:(?:on[ -])?load )?tap[ -]?changers?|o?ltcs?|co[nm]?mutador|cambiador(?: de tomas)?"
        r"|regleur|changeur(?: de prises)?|(?:last)?stufenschalter",
        "有载(?:分接)?开关|分接开关",
    ),
}
MAIN_TANK = words(
    r"(?:main(?: ?tank)?|(?:tanque|cuba|cuve) principale?|hauptkessel|kessel)(?=\W*$)", "本体"
)
ALL_PHASES = re.compile(r"|abc|all|three|(?:three|3) ?-?ph\w*|n/?a|none|-+")
TRANSFORMER_TYPE = words(rf"{_TRANSFORMER}|trn|auto\w*", "变压器|主变")
OTHER_APPARATUS = words(r"bushings?|bsh|(?:circuit )?breakers?|ocb|cables?|cbl|switch(?:gear)?")
NO = re.compile(r"|0|0\.0|n|no|f|false|none|null|-")
GRADE = words(
    rf"{_LIMIT}|normal|caution|warning|alarm|critical|good|fair|poor|bad|weights?|scor(?:e|ing)"
    r"|low|high|level|condition|percentile|min|max|criteria|reference",
    "注意值|限值|阈值",
)

LAB = words(r"lab\w*|manual|manuell?e?|off-? ?line|syringe", "实验室|离线")
ONLINE = words(r"monitor\w*|on-? ?line", "在线")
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
