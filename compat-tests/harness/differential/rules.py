"""The differences from Trino 476 that are not faults. Each rule is matched against a smallest example."""

import re
from dataclasses import dataclass

from harness.differential.servers import Answer


@dataclass(frozen=True)
class Rule:
    reason: str
    sql: str = ""
    """A pattern for the statement."""
    trino: str = ""
    lakegate: str = ""
    """Patterns for the start of each side's `summary`."""
    within: float | None = None
    """If set, both answers are one number, and this close."""

    def covers(self, sql: str, trino: Answer, lakegate: Answer) -> bool:
        return bool(
            re.search(self.sql, sql, re.DOTALL)
            and re.match(self.trino, summary(trino), re.DOTALL)
            and re.match(self.lakegate, summary(lakegate), re.DOTALL)
            and (self.within is None or abs(float(trino["rows"][0][0]) - float(lakegate["rows"][0][0])) <= self.within)
        )


def summary(answer: Answer) -> str:
    if "rows" in answer:
        return f"rows {answer['rows']} of {answer['columns'][-1][1]}"
    return f"{answer['error']}: {answer['message']}" if "error" in answer else f"broken: {answer['broken']}"


NO_FAULT = "(?!GENERIC_INTERNAL_ERROR|broken)"

TRINO_FAILS = [
    Rule("Trino fails with an internal error", trino="GENERIC_INTERNAL_ERROR|COMPILER_ERROR", lakegate=NO_FAULT),
    Rule(
        "Trino cannot decorrelate the subquery",
        trino="NOT_SUPPORTED: .*Given correlated subquery is not supported",
        lakegate="rows",
    ),
    Rule(
        "Trino's reduce_agg takes only states that fit a machine word",
        trino="NOT_SUPPORTED: State type not supported for reduce_agg",
        lakegate=NO_FAULT,
    ),
    Rule(
        "Trino's reduce wants a lambda to give exactly the state's type",
        trino="FUNCTION_NOT_FOUND: .*Unexpected parameters .* for function reduce",
        lakegate=NO_FAULT,
    ),
    Rule(
        "Trino's approx_percentile refuses a bigint that no double equals",
        sql="approx_percentile",
        trino="INVALID_FUNCTION_ARGUMENT: no exact double representation",
        lakegate="rows",
    ),
    Rule(
        "Trino's make_set_digest has no implementation for the type, which Lakegate calls NOT_SUPPORTED",
        trino="FUNCTION_IMPLEMENTATION_MISSING: .*make_set_digest",
        lakegate="NOT_SUPPORTED",
    ),
]
CHANGED_BY_483 = [
    Rule(
        "483: a numeric cast that overflows is NUMERIC_VALUE_OUT_OF_RANGE",
        trino="INVALID_CAST_ARGUMENT: (Cannot|Unable to) cast (?!VARCHAR|.*NaN)",
        lakegate="NUMERIC_VALUE_OUT_OF_RANGE: Out of range for",
    ),
    Rule(
        "483: a real beyond bigint's range fails to cast, where 476 clamps it",
        sql=r"real '-?(3.4028235e38|Infinity|9.223372036854775807e18)'.* AS bigint\)",
        trino="rows",
        lakegate="NUMERIC_VALUE_OUT_OF_RANGE: Out of range for bigint",
    ),
    Rule(
        "483: arrays and rows that hold NULLs can be ordered",
        trino="NOT_SUPPORTED: (ARRAY|ROW) comparison not supported for .* null elements",
        lakegate=NO_FAULT,
    ),
    Rule(
        "483: rounding to a place beyond a double's range gives 0, not NaN",
        sql=r"^SELECT round\(.*'-\d{3,}'",
        trino=r"rows \[\['NaN'",
        lakegate=r"rows \[\[-?0.0\]",
    ),
    Rule(
        "483: JSON keeps the digits of its numbers, where 476 reads them as doubles",
        sql=r"'[^']*(-2\.50|1e3)",
        trino=r"rows .*(-2\.5|1000\.0)",
        lakegate=r"rows .*(-2\.50|1E\+3)",
    ),
    Rule(
        "483: date_add takes amounts beyond 32 bits",
        sql=r"^SELECT date_add\(",
        trino="INVALID_FUNCTION_ARGUMENT: integer overflow",
        lakegate="rows",
    ),
    Rule(
        "483: a uuid casts to a varchar of limited length",
        trino=r"TYPE_MISMATCH: .*Cannot cast \S*uuid\S* to \S*varchar\(",
        lakegate=NO_FAULT,
    ),
    Rule(
        "483: a short decimal is rounded to real once, not twice",
        sql=r"^SELECT (?!CAST)\w+\(CAST\(CAST\('[-\d.]+' AS decimal\(18,17\)\) AS real\)\)$",
        trino="rows",
        lakegate="rows",
    ),
]
DELIBERATE = [
    Rule(
        "Trino's cast of a timestamp before 1970 to time loses a second if it has a fraction",
        sql=r"^SELECT CAST\(.*'(0001|1582|1900|1969)[^']*\.\d+[^']*' AS timestamp\(\d+\)\).* AS time\(",
        trino="rows",
        lakegate="rows",
    ),
    Rule(
        "Trino lets the least bigint into a decimal that is too short for it",
        sql="'-9223372036854775808'",
        trino=r"rows \[\['-9223372036854775808'\]\] of decimal",
        lakegate="NUMERIC_VALUE_OUT_OF_RANGE",
    ),
    Rule(
        "Trino takes CASE x WHEN x as true even if x is NULL or NaN, or fails",
        sql=r"CASE (.+?) WHEN \1 THEN",
        trino="rows",
        lakegate=NO_FAULT,
    ),
    Rule(
        "A map that is a map's key is sent as text, with its entries in no defined order",
        trino=r"rows .*'\{[^']*=[^']*, [^']*=[^']*\}': ",
        lakegate=r"rows .*'\{[^']*=[^']*, [^']*=[^']*\}': ",
    ),
    Rule(
        "Trino's inverse_beta_cdf stops within 1e-9 of the answer",
        sql=r"^SELECT (CAST\()?inverse_beta_cdf\(",
        trino=r"rows \[\['?\d",
        lakegate=r"rows \[\['?\d",
        within=1e-9,
    ),
    Rule(
        "An interval times or over a double fails on overflow, where Trino clamps or wraps it",
        trino="rows",
        lakegate="NUMERIC_VALUE_OUT_OF_RANGE: interval .* (multiplication|division) overflow",
    ),
    Rule(
        "from_utf8 refuses a negative replacement character, even if it needs none",
        sql=r"^SELECT from_utf8\(",
        trino="rows",
        lakegate="INVALID_FUNCTION_ARGUMENT: Not a valid Unicode code point: -",
    ),
    Rule(
        "Trino's t distribution loses its digits at a vast number of degrees of freedom",
        sql=r"^SELECT t_[pc]df\(.*'([\d.]+e\d+|\d{7}[\d.]*|Infinity)'\)$",
        trino="rows",
        lakegate="rows",
    ),
    Rule(
        "approx_percentile ignores its deprecated accuracy, and wants weights of at least 1",
        sql=r"approx_percentile\([^,]+(, double '[\d.]+'){3}\)",
        trino="rows|INVALID_FUNCTION_ARGUMENT: Percentile accuracy",
        lakegate=NO_FAULT,
    ),
    Rule(
        "Rounding a decimal to the place -2147483648 gives 0, where Trino overflows",
        sql=r"^SELECT (round|truncate)\(.*'-2147483648'\)$",
        trino="NUMERIC_VALUE_OUT_OF_RANGE",
        lakegate=r"rows \[\['0",
    ),
    Rule(
        "strpos takes the least bigint as an instance, where Trino's negation overflows",
        sql=r"strpos\(.*'-9223372036854775808'\)",
        trino="INVALID_FUNCTION_ARGUMENT: 'instance' must be",
        lakegate="rows",
    ),
    Rule(
        "Testing decimals for equality is refused if their common type needs over 38 digits",
        sql=r"^SELECT \(.* (=|<>|DISTINCT FROM|IN) ",
        trino=r"rows \[\[(True|False)\]\]",
        lakegate=r"NUMERIC_VALUE_OUT_OF_RANGE: Out of range for decimal\(38",
    ),
    Rule(
        "A decimal is found in an IN list even if their common type needs over 38 digits",
        sql=r"^SELECT \(.* IN \(",
        trino=r"INVALID_CAST_ARGUMENT: Cannot cast DECIMAL.* to DECIMAL\(38",
        lakegate="rows",
    ),
    Rule(
        "A bad map in VALUES fails the query, even if Trino finds that it needs no such column",
        sql=r"FROM \(VALUES .*map\(",
        trino="rows",
        lakegate="INVALID_FUNCTION_ARGUMENT: (map key cannot be null|Duplicate map keys)",
    ),
    Rule(
        "concat_ws evaluates its other arguments even if its separator is NULL",
        sql=r"^SELECT concat_ws\(",
        trino=r"rows \[\[None\]\]",
        lakegate="INVALID_|NUMERIC_VALUE|DIVISION",
    ),
    Rule(
        "Statistics of values whose squares are infinite may be NaN, infinite or NULL on either side",
        sql=r"\b(corr|covar_\w+|regr_\w+|var\w+|stddev\w*|skewness|kurtosis)\(.*(e308|Infinity)",
        trino="rows .*(None|NaN|Infinity)",
        lakegate="rows",
    ),
    Rule(
        "min_by and max_by with a count order ties as they like, and Trino's keep the NULL of a value that they drop",
        sql=r"\b(min|max)_by\(.*, bigint '\d+'\)( FILTER| OVER| FROM)",
        trino="rows",
        lakegate="rows",
    ),
    Rule(
        "width_bucket refuses a NULL bin, even if its search would not reach it",
        sql=r"^SELECT width_bucket\(.*ARRAY\[.*NULL",
        trino="rows",
        lakegate="INVALID_FUNCTION_ARGUMENT: Bin values",
    ),
    Rule(
        "Trino's sum of a time and an interval of over 106 days overflows unnoticed",
        sql=r"^SELECT \(CAST\([^()]* AS time\(.* [-+] INTERVAL '400 ",
        trino="rows",
        lakegate="rows",
    ),
    Rule(
        "A sum fails only if its total overflows, not if a partial sum does",
        sql=r"\bsum\(",
        trino="NUMERIC_VALUE_OUT_OF_RANGE: .*addition overflow",
        lakegate="rows",
    ),
    Rule(
        "Of a bad pattern and another failing argument, Trino reports the pattern",
        sql=r"^SELECT regexp_.*'\('",
        trino="INVALID_FUNCTION_ARGUMENT: end pattern",
        lakegate="NUMERIC_VALUE|INVALID_CAST|DIVISION",
    ),
    Rule(
        "approx_percentile reads a percentile that is not constant from one row only",
        sql=r"approx_percentile\(c0, c0\)",
        trino="rows|INVALID_FUNCTION_ARGUMENT",
        lakegate=NO_FAULT,
    ),
]
RULES = [*TRINO_FAILS, *CHANGED_BY_483, *DELIBERATE]
