"""Ordinary and edge values of every type, as SQL text."""

import random
from decimal import Context, Decimal

from harness.differential.signatures import Type

EXACT_TYPES = {
    **{name: [name] for name in ("boolean", "tinyint", "smallint", "integer", "bigint", "real", "double", "date")},
    **{name: [name] for name in ("varbinary", "json", "uuid", "ipaddress")},
    **{name: [name] for name in ("interval day to second", "interval year to month")},
    "decimal": [f"decimal({digits})" for digits in ("3,1", "10,2", "18,0", "18,17", "20,4", "38,0", "38,10")],
    "varchar": ["varchar", "varchar(40)"],
    "char": ["char(1)", "char(5)", "char(12)"],
    **{name: [f"{name}({digits})" for digits in (0, 3, 6, 12)] for name in ("time", "timestamp")},
    **{f"{name} with time zone": [f"{name}({p}) with time zone" for p in (0, 3, 9)] for name in ("time", "timestamp")},
}
BITS = {"tinyint": 8, "smallint": 16, "integer": 32, "bigint": 64}
FRACTIONS = ["0", "1", "-1", "0.5", "-0.5", "0.25", "0.1", "2", "2.5", "-3.5", "0.999", "10", "123.456", "1234567.891"]
FLOAT_EDGES = ["NaN", "Infinity", "-Infinity", "-0.0", "1e-7", "1e7", "127.5", "2147483648", "9.223372036854775807e18"]
FLOAT_LIMITS = {"real": ["3.4028235e38", "1.17549435e-38"], "double": ["1.7976931348623157e308", "4.9e-324"]}
TEXTS = [
    *("", " ", "a", "b", "ab", "abc", "ABC", "abcabc", "a ", "  a b  ", "a,b,,c", ",", "hello world", "it's", "12"),
    *("a\tb\n", "Straße", "İıǅ", "é", "e\u0301", "日本語", "a😀b", "%_\\", '"q"', "a=1,b=2", "running", "x1y22"),
]
DATES = [
    *("1970-01-01", "1969-12-31", "2000-02-29", "2020-12-31", "2021-01-03", "2021-03-14", "2021-11-07"),
    *("2024-01-31", "2024-03-31", "1900-03-01", "1582-10-10", "0001-01-01", "9999-12-31"),
]
CLOCKS = ["00:00:00", "01:30:00", "02:30:00.5", "12:34:56.789", "23:59:59.999999999999", "07:08:09.000499999501"]
OFFSETS = ["+00:00", "+05:45", "-08:00", "-00:30", "+14:00"]
ZONES = ["UTC", "America/New_York", "Europe/Berlin", "Asia/Kathmandu", "Australia/Lord_Howe", *OFFSETS[1:]]
JSON_TEXTS = [
    *("null", "true", "1", "-2.50", "1e3", "300", "12345678901234567890", '"a"', '"12"', '""', '"\\u00e9\\n"', "[]"),
    *("{}", "[1,2,3]", '[1,"a",null,true,2.5]', '[[1],{"a":2}]', '{"a":1,"b":"2"}', '{"b":[1,{"c":null}],"a":{"b":2}}'),
]
CHOICES = {
    "boolean": ["true", "false"],
    "varchar": TEXTS,
    "char": TEXTS,
    "date": DATES,
    "json": JSON_TEXTS,
    "uuid": [f"{start}-0000-4000-8000-0000000000{end}" for start in ("00000000", "f2a5c1d0") for end in ("01", "ff")],
    "ipaddress": ["10.0.0.1", "255.255.255.255", "::", "::ffff:1.2.3.4", "2001:db8::1:0:0:1", "192.168.1.7"],
    "varbinary": [
        "",
        "00",
        "61",
        "616263",
        "ff",
        "c3a9",
        "61c3",
        "80000000",
        "3f800000",
        "7ff8000000000001",
        "ab" * 16,
    ],
    "interval day to second": [
        "0 00:00:00",
        "1 00:00:00",
        "-2 00:00:00",
        "0 01:30:00.5",
        "-0 00:00:00.001",
        "400 5:6:7",
    ],
    "interval year to month": ["0-0", "0-1", "-0-1", "1-0", "2-11", "-100-6"],
}
NULL_CHANCE = 0.08


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def text_of(family: str, exact: str, chance: random.Random) -> str:
    """A value as its literal spells it."""
    edge = chance.random() < 0.2
    if family in BITS:
        top = 2 ** (BITS[family] - 1)
        return str(chance.choice([top - 1, -top, chance.randrange(-top, top), 100]) if edge else chance.randint(-2, 6))
    if family in FLOAT_LIMITS:
        return chance.choice(FLOAT_EDGES + FLOAT_LIMITS[family] if edge else FRACTIONS)
    if family == "decimal":
        precision, scale = map(int, exact.removeprefix("decimal(").removesuffix(")").split(","))
        top = 10**precision - 1
        if edge:
            digits = chance.choice([top, -top, 1, chance.randint(-top, top)])
            return f"{Decimal(digits).scaleb(-scale, Context(prec=38)):f}"
        return chance.choice([text for text in FRACTIONS if abs(float(text)) < 10 ** (precision - scale)])
    if family.startswith("time"):
        stamp, zoned = family.startswith("timestamp"), family.endswith("zone")
        day = f"{chance.choice(DATES)} " if stamp else ""
        zone = (f" {chance.choice(ZONES)}" if stamp else chance.choice(OFFSETS)) if zoned else ""
        return day + chance.choice(CLOCKS) + zone
    return chance.choice(CHOICES[family])


def literal(family: str, exact: str, text: str) -> str:
    if family.startswith("interval"):
        return f"INTERVAL {'-' * text.startswith('-')}'{text.lstrip('-')}' {family.removeprefix('interval ')}"
    if family == "boolean":
        return text
    if family == "varbinary":
        return f"X'{text}'"
    return f"{family} {quoted(text)}" if exact == family else f"CAST({quoted(text)} AS {exact})"


class Domain:
    """One exact type of a family, and a source of its values."""

    def __init__(self, family: Type, chance: random.Random) -> None:
        self.family, self.chance = family.name, chance
        self.parts = [Domain(part, chance) for part in family.parts]
        inner = ", ".join(part.exact for part in self.parts)
        self.exact: str = f"{self.family}({inner})" if self.parts else chance.choice(EXACT_TYPES[self.family])

    def value(self, nullable: bool = True) -> str:
        if nullable and self.chance.random() < NULL_CHANCE:
            return f"CAST(NULL AS {self.exact})"
        if not self.parts:
            return literal(self.family, self.exact, text_of(self.family, self.exact, self.chance))
        if self.family == "row":
            return f"ROW({', '.join(part.value() for part in self.parts)})"
        size = self.chance.choice([0, 1, 2, 2, 3, 4])
        if size == 0:
            return f"CAST({'ARRAY[]' if self.family == 'array' else 'map()'} AS {self.exact})"
        if self.family == "array":
            return f"ARRAY[{', '.join(self.parts[0].value() for _ in range(size))}]"
        entries = {self.parts[0].value(nullable=False): self.parts[1].value() for _ in range(size)}
        return f"map(ARRAY[{', '.join(entries)}], ARRAY[{', '.join(entries.values())}])"
