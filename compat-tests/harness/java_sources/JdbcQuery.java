import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.StringJoiner;

/** Prints a query's result as CSV with a header. Arguments: JDBC URL, SQL. */
public class JdbcQuery {
    private interface Cells {
        Object at(int column) throws SQLException;
    }

    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0]);
                Statement statement = connection.createStatement();
                ResultSet result = statement.executeQuery(arguments[1])) {
            int width = result.getMetaData().getColumnCount();
            printRow(width, result.getMetaData()::getColumnLabel);
            while (result.next()) {
                printRow(width, result::getObject);
            }
        }
    }

    private static void printRow(int width, Cells cells) throws SQLException {
        StringJoiner row = new StringJoiner("\",\"", "\"", "\"");
        for (int column = 1; column <= width; column++) {
            row.add(String.valueOf(cells.at(column)).replace("\"", "\"\""));
        }
        System.out.println(row);
    }
}
