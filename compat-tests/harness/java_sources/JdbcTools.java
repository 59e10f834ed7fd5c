import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;
import java.util.concurrent.CompletableFuture;

/**
 * Uses the driver as database tools and Metabase do, and prints what it saw as lines of `name=value`.
 * Arguments: the JDBC URL, and an Iceberg catalog with an empty schema `jdbc_tools`.
 */
public class JdbcTools {
    private static final String SCHEMA = "jdbc_tools";
    private static String catalog;

    public static void main(String[] arguments) throws Exception {
        TimeZone.setDefault(TimeZone.getTimeZone("UTC"));
        catalog = arguments[1];
        try (Connection connection = DriverManager.getConnection(arguments[0]);
                Connection immediate = DriverManager.getConnection(arguments[0] + "&explicitPrepare=false")) {
            connection.setCatalog(catalog);
            connection.setSchema(SCHEMA);
            batches(connection);
            everyMetadataCall(connection.getMetaData());
            listings(connection.getMetaData());
            parameters("prepared", connection);
            parameters("immediate", immediate);
            storedTypes(connection);
            transactions(connection);
            metabase(connection);
            cancel(connection, immediate);
        }
    }

    private static void batches(Connection connection) throws SQLException {
        Statement statement = connection.createStatement();
        statement.execute("CREATE TABLE order_lines (id bigint NOT NULL COMMENT 'key', price decimal(9, 2), at timestamp(6))");
        statement.execute("CREATE VIEW orderxlines AS SELECT id FROM order_lines");
        PreparedStatement insert = connection.prepareStatement("INSERT INTO order_lines VALUES (?, ?, ?)");
        for (int id = 1; id <= 3; id++) {
            insert.setInt(1, id);
            insert.setBigDecimal(2, id == 3 ? null : BigDecimal.valueOf(id * 125, 2));
            insert.setTimestamp(3, Timestamp.valueOf("2020-0" + id + "-15 10:00:00"));
            insert.addBatch();
        }
        print("batch", Arrays.toString(insert.executeBatch()));
        PreparedStatement update = connection.prepareStatement("UPDATE order_lines SET price = price + ? WHERE id < ?");
        update.setInt(1, 1);
        update.setLong(2, 3);
        print("update", update.executeUpdate());
        PreparedStatement page = connection.prepareStatement("SELECT id, price FROM order_lines ORDER BY id OFFSET ? LIMIT ?");
        page.setInt(1, 1);
        page.setLong(2, 5);
        print("page", rows(page.executeQuery()));
    }

    /** A result is shown by its number of columns. */
    private static void everyMetadataCall(DatabaseMetaData metadata) throws Exception {
        for (Method method : DatabaseMetaData.class.getDeclaredMethods()) {
            Deque<String> names = new ArrayDeque<>(List.of(catalog, SCHEMA, "order_lines"));
            Object[] arguments = Arrays.stream(method.getParameterTypes())
                    .map(type -> type == int.class ? 0 : type == boolean.class ? false : type == String.class ? names.poll() : (Object) null)
                    .toArray();
            Object outcome;
            try {
                outcome = method.invoke(metadata, arguments);
                if (outcome instanceof ResultSet result) {
                    outcome = result.getMetaData().getColumnCount() + " columns";
                    rows(result);
                }
            } catch (InvocationTargetException failure) {
                if (!(failure.getCause() instanceof SQLFeatureNotSupportedException)
                        && !failure.getCause().getClass().getSimpleName().equals("NotImplementedException")) {
                    throw failure;
                }
                outcome = "not in the driver";
            }
            print("metadata." + method.getName(), outcome);
        }
    }

    private static void listings(DatabaseMetaData metadata) throws SQLException {
        print("wildcard", rows(metadata.getTables(catalog, SCHEMA, "order_lines", null), "TABLE_NAME", "TABLE_TYPE"));
        print("escaped", rows(metadata.getTables(catalog, "jdbc\\_tools", "order\\_lines", null), "TABLE_NAME"));
        print("views", rows(metadata.getTables(catalog, SCHEMA, "%", new String[] {"VIEW"}), "TABLE_NAME"));
        print("no catalog", rows(metadata.getTables("", null, null, null)));
        print("columns", rows(metadata.getColumns(catalog, SCHEMA, "order%", "%"),
                "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE", "DECIMAL_DIGITS", "IS_NULLABLE", "REMARKS"));
        print("table types", rows(metadata.getTableTypes()));
    }

    private record Parameter(Object value, int type) {}

    private static final List<Parameter> PARAMETERS = List.of(
            new Parameter(true, Types.BOOLEAN),
            new Parameter(Byte.MIN_VALUE, Types.TINYINT),
            new Parameter(Short.MIN_VALUE, Types.SMALLINT),
            new Parameter(Integer.MIN_VALUE, Types.INTEGER),
            new Parameter(Long.MIN_VALUE, Types.BIGINT),
            new Parameter(1.1f, Types.REAL),
            new Parameter(Double.MIN_VALUE, Types.DOUBLE),
            new Parameter(Double.NaN, Types.DOUBLE),
            new Parameter(new BigDecimal("-1234567890123456789012345678.0123456789"), Types.DECIMAL),
            new Parameter("it's \\ é 😀\n?", Types.VARCHAR),
            new Parameter(new byte[] {0, -1}, Types.VARBINARY),
            new Parameter(java.sql.Date.valueOf("1969-12-31"), Types.DATE),
            new Parameter(Time.valueOf("23:59:58"), Types.TIME),
            new Parameter(Timestamp.valueOf("2020-02-29 01:02:03.456"), Types.TIMESTAMP),
            new Parameter("01:02:03+05:30", Types.TIME_WITH_TIMEZONE),
            new Parameter("2020-02-29 01:02:03.123456789012", Types.TIMESTAMP),
            new Parameter("2020-02-29 01:02:03.456 Europe/Paris", Types.TIMESTAMP_WITH_TIMEZONE));

    /** Prints the types that came back with the value that was sent. */
    private static void parameters(String name, Connection connection) throws SQLException {
        PreparedStatement select = connection.prepareStatement("SELECT ?, ?");
        StringJoiner types = new StringJoiner("; ");
        for (Parameter parameter : PARAMETERS) {
            select.setObject(1, parameter.value, parameter.type);
            // The driver has no typed NULL for the zoned types.
            select.setNull(2, parameter.type > Types.JAVA_OBJECT ? Types.NULL : parameter.type);
            try (ResultSet result = select.executeQuery()) {
                result.next();
                Object value = parameter.value instanceof String ? result.getString(1) : result.getObject(1);
                boolean same = Objects.deepEquals(value, parameter.value) && result.getObject(2) == null;
                types.add(same ? result.getMetaData().getColumnTypeName(1) : parameter.value + " became " + value);
            }
        }
        print(name, types);
    }

    /** The driver has no setters for these, so they travel as text. */
    private static void storedTypes(Connection connection) throws SQLException {
        connection.createStatement().execute("""
                CREATE TABLE nested (u uuid, a array(double), m map(varchar, date), r row(x bigint, "y z" varchar),
                    z timestamp(6) with time zone)""");
        PreparedStatement insert = connection.prepareStatement(
                "INSERT INTO nested VALUES (CAST(? AS uuid), ARRAY[?, NULL], MAP(ARRAY['k'], ARRAY[?]), ROW(?, 'b'), ?)");
        insert.setString(1, "12151fd2-7586-11e9-8f9e-2a86e4085a59");
        insert.setDouble(2, 1);
        insert.setObject(3, LocalDate.of(2020, 2, 29));
        insert.setLong(4, 7);
        insert.setObject(5, "2020-01-01 01:00:00.123456 +01:00", Types.TIMESTAMP_WITH_TIMEZONE);
        insert.executeUpdate();
        print("stored", rows(connection.createStatement().executeQuery("TABLE nested")));
    }

    private static void transactions(Connection connection) throws SQLException {
        Statement statement = connection.createStatement();
        connection.setAutoCommit(false);
        connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
        connection.setReadOnly(true);
        rows(statement.executeQuery("TABLE order_lines"));
        print("transaction", rows(statement.executeQuery(
                "SELECT isolation_level, read_only, array_sort(catalogs) FROM system.runtime.transactions WHERE NOT auto_commit_context")));
        print("read only", errorCode(() -> statement.execute("DELETE FROM order_lines")));
        connection.rollback();
        connection.setReadOnly(false);
        print("write in transaction", errorCode(() -> statement.execute("DELETE FROM order_lines")));
        connection.rollback();
        connection.setAutoCommit(true);
    }

    private static void metabase(Connection connection) throws SQLException {
        String schema = "\"%s\".\"%s\"".formatted(catalog, SCHEMA);
        connection.setReadOnly(true);
        print("connect", rows(prepared(connection, "SHOW CATALOGS LIKE '" + catalog + "'"), "Catalog"));
        print("sync schemas", rows(prepared(connection, "SHOW SCHEMAS FROM \"" + catalog + "\""), "Schema").contains(SCHEMA));
        print("sync tables", rows(prepared(connection, "SHOW TABLES FROM " + schema), "Table"));
        print("sync columns", rows(prepared(connection, "DESCRIBE " + schema + ".\"order_lines\""), "Column", "Type"));
        print("sync view", connection.prepareStatement("DESCRIBE " + schema + ".\"orderxlines\"").getMetaData().getColumnName(1));
        print("sync keys", rows(connection.getMetaData().getImportedKeys(catalog, SCHEMA, "order_lines")));
        io.trino.jdbc.TrinoConnection trino = connection.unwrap(io.trino.jdbc.TrinoConnection.class);
        trino.setTimeZoneId("Asia/Tokyo");
        trino.setSessionUser("analyst");
        print("session", rows(prepared(connection, "SELECT current_timezone() AS \"time-zone\", current_user")));
        PreparedStatement question = connection.prepareStatement("""
                -- Metabase:: userID: 1 queryType: MBQL
                SELECT DATE_TRUNC('quarter', CAST("t"."at" AS timestamp with time zone) AT TIME ZONE 'Asia/Tokyo') AS "at",
                  COUNT(*) AS "count", APPROX_PERCENTILE("t"."id", 0.5) AS "median",
                  MAX(DATE_DIFF('day', FROM_UNIXTIME(1577836800), "t"."at")), MIN(REGEXP_EXTRACT(CAST("t"."price" AS varchar), ?))
                FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY "id") AS "__rownum__" FROM %s."order_lines") AS "t"
                WHERE "t"."__rownum__" > 0 AND "t"."at" >= DATE_ADD('month', -1, FROM_ISO8601_TIMESTAMP(?))
                GROUP BY DATE_TRUNC('quarter', CAST("t"."at" AS timestamp with time zone) AT TIME ZONE 'Asia/Tokyo')
                ORDER BY 1 ASC LIMIT 2000""".formatted(schema), ResultSet.TYPE_FORWARD_ONLY, ResultSet.CONCUR_READ_ONLY);
        question.setMaxRows(2000);
        question.setString(1, "\\d+$");
        question.setString(2, "2020-02-01T00:00:00Z");
        print("question", rows(question.executeQuery()));
        trino.clearSessionUser();
        connection.setReadOnly(false);
    }

    private static void cancel(Connection connection, Connection observer) throws Exception {
        String endless = "SELECT max(comment) AS cancelled_by_jdbc FROM tpch.sf1000.lineitem";
        String listed = "SELECT state, error_code FROM system.runtime.queries WHERE query = '" + endless + "' ORDER BY created DESC LIMIT 1";
        Statement statement = connection.createStatement();
        CompletableFuture<Void> started = new CompletableFuture<>();
        statement.unwrap(io.trino.jdbc.TrinoStatement.class).setProgressMonitor(stats -> {
            if (stats.getTotalSplits() > 0) {
                started.complete(null);
            }
        });
        ResultSet result = statement.executeQuery(endless);
        CompletableFuture<Object> reading = CompletableFuture.supplyAsync(() -> errorCode(result::next));
        started.get();
        statement.cancel();
        reading.get();
        print("cancelled", rows(prepared(observer, listed)));
    }

    private static ResultSet prepared(Connection connection, String sql) throws SQLException {
        return connection.prepareStatement(sql).executeQuery();
    }

    private interface Action {
        Object run() throws SQLException;
    }

    private static Object errorCode(Action action) {
        try {
            return "succeeded with " + action.run();
        } catch (SQLException error) {
            return error.getErrorCode();
        }
    }

    /** The named columns, or else all. */
    private static String rows(ResultSet result, String... columns) throws SQLException {
        StringJoiner rows = new StringJoiner("; ");
        int count = columns.length > 0 ? columns.length : result.getMetaData().getColumnCount();
        while (result.next()) {
            StringJoiner cells = new StringJoiner(" ");
            for (int index = 0; index < count; index++) {
                cells.add(result.getString(columns.length > 0 ? result.findColumn(columns[index]) : index + 1));
            }
            rows.add(cells.toString());
        }
        return rows.toString();
    }

    private static void print(String name, Object value) {
        System.out.println(name + "=" + value);
    }
}
