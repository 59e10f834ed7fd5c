"""What cases/sketches.jsonl cannot record: internal errors, and Trino reading the bytes that Lakegate wrote."""

import pytest

QUANTILES = "ARRAY[0, 0.001, 0.1, 0.25, 0.5, 0.77, 0.99, 1]"
AT_QUANTILES = f"values_at_quantiles(s, {QUANTILES})"


@pytest.fixture(scope="module")
def sql(server):
    return server.client("tpch", "tiny")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT cardinality(CAST(X'' AS HyperLogLog))", "not a valid HyperLogLog"),
        ("SELECT merge(CAST(X'020c0200800344' AS HyperLogLog))", "not a valid HyperLogLog"),
        ("SELECT cardinality(CAST(X'01ffffff7f' AS SetDigest))", "not a valid SetDigest"),
        ("SELECT value_at_quantile(CAST(X'00' AS qdigest(real)), 0.5)", "not a valid qdigest"),
        ("SELECT CAST(X'00' AS tdigest)", "not a valid tdigest"),
        ("SELECT merge(q) FROM (SELECT qdigest_agg(1, 1, a) q FROM (VALUES 0.1, 0.2) t(a) GROUP BY a)", "accuracies"),
        (
            "SELECT merge(s) FROM (SELECT approx_set(orderkey) FROM orders"
            " UNION ALL SELECT CAST(make_set_digest(orderkey) AS HyperLogLog) FROM orders) t(s)",
            "different number of buckets",
        ),
    ],
)
def test_errors_name_their_cause(sql, query, cause):
    sql.error(query, "GENERIC_INTERNAL_ERROR", containing=cause)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT value_at_quantile(qdigest_agg(1), 2)", "between 0 and 1"),
        ("SELECT value_at_quantile(tdigest_agg(1), -1)", "between 0 and 1"),
        ("SELECT tdigest_agg(nan())", "must be finite"),
    ],
)
def test_bad_arguments_are_not_internal_errors(sql, query, cause):
    sql.error(query, "INVALID_FUNCTION_ARGUMENT", containing=cause)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("aggregate", "kind", "answer"),
    [
        ("approx_set(comment)", "HyperLogLog", "cardinality(s)"),
        ("make_set_digest(partkey)", "SetDigest", "hash_counts(s)"),
        ("tdigest_agg(extendedprice)", "tdigest", AT_QUANTILES),
        ("tdigest_agg(partkey, quantity)", "tdigest", AT_QUANTILES),
        ("qdigest_agg(extendedprice - 9000)", "qdigest(double)", AT_QUANTILES),
        ("qdigest_agg(CAST(extendedprice AS real), 3, 0.2)", "qdigest(real)", AT_QUANTILES),
        ("qdigest_agg(partkey - 500)", "qdigest(bigint)", AT_QUANTILES),
        (
            "qdigest_agg(partkey, 1, 0.5)",
            "qdigest(bigint)",
            "transform(sequence(0, 2001), v -> quantile_at_value(s, v))",
        ),
    ],
)
def test_each_server_reads_what_the_other_wrote(sql, trino, aggregate, kind, answer):
    reference = trino.client()
    for writer in (sql, reference):
        stored = writer.scalar(f"SELECT CAST({aggregate} AS varbinary) FROM tpch.tiny.lineitem")
        query = f"SELECT {answer} FROM (VALUES CAST(X'{stored.hex()}' AS {kind})) t(s)"
        assert sql.scalar(query) == reference.scalar(query)
