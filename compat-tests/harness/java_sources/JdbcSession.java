import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.Date;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.StringJoiner;

/** Uses a connection as tools do, and prints what it saw as lines of `name=value`. Argument: JDBC URL. */
public class JdbcSession {
    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0] + "&validateConnection=true");
                Statement statement = connection.createStatement()) {
            System.out.println("valid=" + connection.isValid(10));
            System.out.println("use=" + statement.execute("USE tpch.tiny") + " " + connection.getSchema());
            print("empty", statement.executeQuery("SELECT name FROM nation WHERE false"), "name");
            prepare(connection);
            describe(connection.getMetaData());
            transact(connection, statement);
            statement.setQueryTimeout(1);
            fail("timeout", statement, "SELECT max(comment) FROM sf1000.lineitem");
        }
    }

    private static void prepare(Connection connection) throws SQLException {
        String sql = "SELECT name, ? AS price, ? AS day FROM nation WHERE nationkey = ?";
        try (PreparedStatement prepared = connection.prepareStatement(sql)) {
            System.out.println("input=" + prepared.getParameterMetaData().getParameterTypeName(3));
            System.out.println("output=" + prepared.getMetaData().getColumnTypeName(1));
            prepared.setBigDecimal(1, new BigDecimal("1.50"));
            prepared.setDate(2, Date.valueOf("2020-02-29"));
            prepared.setLong(3, 3);
            print("prepared", prepared.executeQuery(), "name", "price", "day");
        }
    }

    private static void describe(DatabaseMetaData metadata) throws SQLException {
        System.out.println("version=" + metadata.getDatabaseMajorVersion());
        print("catalogs", metadata.getCatalogs(), "TABLE_CAT");
        print("schemas", metadata.getSchemas("tpch", "t%"), "TABLE_SCHEM");
        print("tables", metadata.getTables(null, "tiny", "part%", new String[] {"TABLE"}), "TABLE_NAME");
        print("columns", metadata.getColumns("tpch", "tiny", "region", null), "COLUMN_NAME", "DATA_TYPE");
        print("procedures", metadata.getProcedures(null, null, null), "PROCEDURE_NAME");
    }

    private static void transact(Connection connection, Statement statement) throws SQLException {
        connection.setAutoCommit(false);
        print("in transaction", statement.executeQuery("SELECT count(*) AS n FROM region"), "n");
        connection.commit();
        fail("failure", statement, "SELECT nope");
        fail("after failure", statement, "SELECT 1");
        connection.rollback();
        connection.setAutoCommit(true);
    }

    private static void fail(String name, Statement statement, String sql) {
        try (ResultSet result = statement.executeQuery(sql)) {
            result.next();
        } catch (SQLException error) {
            System.out.println(name + "=" + error.getErrorCode());
        }
    }

    private static void print(String name, ResultSet result, String... columns) throws SQLException {
        StringJoiner cells = new StringJoiner(" ", name + "=", "");
        while (result.next()) {
            for (String column : columns) {
                cells.add(result.getString(column));
            }
        }
        System.out.println(cells);
    }
}
