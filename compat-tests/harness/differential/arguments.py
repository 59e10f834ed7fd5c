"""Plausible arguments, for parameters where an arbitrary value would only be refused."""

from harness.differential.values import JSON_TEXTS, OFFSETS, ZONES, quoted


def texts(*choices: str) -> list[str]:
    return [f"varchar {quoted(choice)}" for choice in choices]


def numbers(type_: str, choices: str) -> list[str]:
    return [f"{type_} '{choice}'" for choice in choices.split()]


def sketches(call: str, type_: str) -> list[str]:
    rows = ("1, 2, 3, 4, 5", "7", "2, 2, 5, 9, -4, NULL")
    return [f"(SELECT {call}(CAST(v AS {type_})) FROM (VALUES {each}) s (v))" for each in rows]


REGEXPS = texts(
    *("", "a", "(a)(b)?", "[a-c]+", r"\d+", r"(\w+)\s*", "^.", ".$", "(?i)(AB|é)", r"\b", "x*", r"\p{L}", "(.)\\1"),
    *("(?<n>[^,]*),", "b(?=c)", "(?<!a)b", r"\W", "a{1,2}?", "(?m)^", "(?s).+", "[[:alpha:]]", r"\Qa,\E", "("),
)
JSON_PATHS = texts("$", "$.a", "$[0]", "$[1].a", "$.b[1].c", '$["a"]', "$.a.b", "$[9]", "$.b", "a")
SQL_PATHS = ["$", "$.a", "$[0]", "$[last]", "$[*]", "$.*", "$..b", "$.size()", "$.type()", "$[*] ? (@ > 1)", "$ + 1"]
COUNTS = numbers("bigint", "-1 0 1 1 2 2 3 3 7 20")
SIZES = numbers("bigint", "1 2 3 10")
SHARES = numbers("double", "0 0.1 0.25 0.5 0.5 0.75 0.9 1")
SHARE_LISTS = ["ARRAY[0.5e0]", "ARRAY[0e0, 0.25e0, 1e0]"]
POSITIVE = numbers("double", "1 1 2 3 10")

OF_TYPE = {
    "joniregexp": REGEXPS,
    "jsonpath": JSON_PATHS,
    "codepoints": texts("", "a", "ab ", " ,", "😀é"),
    "color": ["color('red')", "color('#0f8')", "rgb(10, 200, 30)"],
    "hyperloglog": sketches("approx_set", "bigint"),
    "setdigest": sketches("make_set_digest", "bigint"),
    "tdigest": sketches("tdigest_agg", "double"),
    **{f"qdigest {name}": sketches("qdigest_agg", name) for name in ("bigint", "double", "real")},
    "unknown": ["NULL"],
    "zone": texts(*ZONES),
    "like pattern": texts("%", "_", "a%", "%b%", "a_c", "%c", "", "a ", "#%%", "%#_%", "_😀_", "%a%b%", "a#"),
    "format string": texts(
        "%s", "%s", "%10s|", "%-6.2S|", "%d", "%,08d", "%x", "%.2f", "%e", "%b", "%tF", "%tT", "%(,g"
    ),
    "json text": texts(*JSON_TEXTS, "[1,", " [ 1 , 2 ] ", ""),
    "sql path": [quoted(f"{mode} {path}") for mode in ("lax", "strict") for path in SQL_PATHS],
}
"""By type. Some of these types exist only in the signatures of operators."""

UNITS = texts("millisecond", "second", "minute", "hour", "day", "day", "week", "month", "MONTH", "quarter", "year")
MYSQL_FORMATS = texts("%Y-%m-%d", "%Y-%m-%d %H:%i:%s", "%a %b %e %y", "%j %W %M", "%r %f", "%x-%v", "%k%l%p %%", "%T")
JODA_FORMATS = texts("yyyy-MM-dd", "yyyy-MM-dd HH:mm:ss", "EEE, d MMM yy", "xxxx-'W'ww-e", "h:m a SSS Z", "D G ZZ ZZZ")
MOMENTS = texts("2021-03-14", "2021-03-14", "2020-02-30", "1999-12-31 23:59:59", "2021-1-3 1:2:3", "12:34:56")
ISO_MOMENTS = texts(
    *("2020-05-11", "2020-W10-3", "2020-123", "2020", "2020-05-11T11:15", "2020-05-11T11:15:05.123456789+05:45"),
    *("1969-12-31T23:59:59.9999Z", "2020-13-01"),
)
URLS = texts(
    *("https://user@example.com:8080/a/b%20c?a=1&b=x+y&a=2#top", "http://example.com", "//example.com/p?ab", "a b"),
    *("mailto:a@example.com", "/p?b=%C3%A9#", "http://[::1]:80/", ""),
)
ENCODED = ["", "YWJj", "YQ==", "YQ", "_-8=", "/+8=", "MFRGG===", "ME======", "6162", "fF", "6"]

OF_PARAMETER: dict[tuple[str, int, str], list[str]] = {
    (name, position, family): choices
    for names, positions, family, choices in [
        ("date_add date_diff date_trunc", [0], "varchar", UNITS),
        ("date_format date_parse", [1], "varchar", MYSQL_FORMATS),
        ("format_datetime parse_datetime", [1], "varchar", JODA_FORMATS),
        ("date date_parse parse_datetime", [0], "varchar", MOMENTS),
        ("from_iso8601_date from_iso8601_timestamp from_iso8601_timestamp_nanos", [0], "varchar", ISO_MOMENTS),
        ("at_timezone with_timezone from_unixtime", [1], "varchar", texts(*ZONES, *OFFSETS)),
        ("from_unixtime", [1, 2], "bigint", COUNTS),
        ("parse_duration", [0], "varchar", texts("1s", "3.5 ms", "2d", "1.25h", "999us", "5", "90m")),
        ("parse_data_size parse_presto_data_size", [0], "varchar", texts("1B", "2.3MB", "1kB", "7YB", "1 GB", "x")),
        (" ".join(f"url_extract_{p}" for p in ("fragment", "host", "parameter", "path")), [0], "varchar", URLS),
        ("url_extract_port url_extract_protocol url_extract_query url_decode", [0], "varchar", URLS),
        ("is_json_scalar json_array_contains json_array_get json_array_length", [0], "varchar", OF_TYPE["json text"]),
        ("json_extract json_extract_scalar json_parse json_size", [0], "varchar", OF_TYPE["json text"]),
        ("from_base32 from_base64 from_base64url from_hex", [0], "varchar", texts(*ENCODED)),
        ("from_base32 from_base64 from_base64url from_hex", [0], "varbinary", [f"to_utf8('{t}')" for t in ENCODED]),
        ("from_base luhn_check", [0], "varchar", texts("0", "101", "-11", "79927398713", "zz", "+7", "")),
        ("from_base to_base bit_count", [1], "bigint", numbers("bigint", "2 8 10 16 36 64")),
        ("regexp_replace", [2], "varchar", texts("", "-", "[$0]", "$1$1", "${n}", r"\$", "$")),
        ("codepoint", [0], "varchar", ["'a'", "'é'", "'😀'"]),
        ("normalize", [1], "varchar", ["NFC", "NFD", "NFKC", "NFKD"]),
        ("word_stem", [1], "varchar", ["'en'", "'de'", "'fr'", "'xx'"]),
        ("contains", [0], "varchar", texts("10.0.0.0/8", "0.0.0.0/0", "2001:db8::/32", "10.0.0.1/8")),
        ("color", [0], "varchar", texts("red", "#f0a", "none")),
        ("split_to_map split_to_multimap", [0], "varchar", texts("a=1,b=2", "a=1,a=", "", "a")),
        ("split_to_map split_to_multimap", [1], "varchar", texts(",", ",", ";")),
        ("split_to_map split_to_multimap", [2], "varchar", texts("=", "=", ",")),
        ("lpad rpad repeat bar", [1], "bigint", COUNTS),
        ("beta_cdf inverse_beta_cdf", [0, 1], "double", POSITIVE),
        ("beta_cdf inverse_beta_cdf inverse_normal_cdf", [2], "double", SHARES),
        ("approx_distinct qdigest_agg", [1, 2], "double", numbers("double", "0.01 0.023 0.2")),
        ("approx_percentile", [1, 2, 3], "double", numbers("double", "0.1 0.5 0.9 1 1")),
        ("approx_percentile values_at_quantiles", [1, 2], "array", SHARE_LISTS),
        ("value_at_quantile", [1], "double", SHARES),
        ("tdigest_agg numeric_histogram", [1, 2], "double", POSITIVE),
        ("approx_most_frequent", [0, 2], "bigint", numbers("bigint", "10 20")),
        ("numeric_histogram ntile", [0], "bigint", SIZES),
        ("min max min_by max_by qdigest_agg nth_value lag lead", [1], "bigint", SIZES),
        ("min_by max_by", [2], "bigint", SIZES),
    ]
    for name in names.split()
    for position in positions
}
"""By function, position and declared type."""
