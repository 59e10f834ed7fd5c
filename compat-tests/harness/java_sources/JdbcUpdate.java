import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;

/** Prints the counts of some updates. Arguments: JDBC URL, the name for a new table. */
public class JdbcUpdate {
    public static void main(String[] arguments) throws SQLException {
        String table = arguments[1];
        try (Connection connection = DriverManager.getConnection(arguments[0]);
                Statement statement = connection.createStatement()) {
            System.out.println(statement.executeUpdate("CREATE TABLE " + table + " (k bigint, v varchar)"));
            System.out.println(statement.executeUpdate("INSERT INTO " + table + " VALUES (1, 'a'), (2, 'b')"));
            try (PreparedStatement insert = connection.prepareStatement("INSERT INTO " + table + " VALUES (?, ?)")) {
                for (int key = 3; key <= 4; key++) {
                    insert.setInt(1, key);
                    insert.setString(2, "it's");
                    insert.addBatch();
                }
                System.out.println(Arrays.toString(insert.executeBatch()));
            }
            boolean hasRows = statement.execute("UPDATE " + table + " SET v = 'c' WHERE k > 1");
            System.out.println(hasRows + " " + statement.getUpdateCount());
            System.out.println(statement.executeUpdate("DELETE FROM " + table));
        }
    }
}
