import io.trino.jdbc.Variant;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;

/** Prints a query's one variant as JSON, as the driver decodes it. Arguments: JDBC URL, SQL. */
public class JdbcVariant {
    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0]);
                ResultSet result = connection.createStatement().executeQuery(arguments[1])) {
            result.next();
            System.out.println(result.getMetaData().getColumnTypeName(1));
            System.out.println(result.getObject(1, Variant.class).toJson());
        }
    }
}
