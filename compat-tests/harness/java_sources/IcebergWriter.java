import com.fasterxml.jackson.databind.JsonNode;
import java.io.File;
import java.io.IOException;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.util.*;
import org.apache.iceberg.*;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.*;
import org.apache.iceberg.deletes.BaseDVFileWriter;
import org.apache.iceberg.deletes.PositionDelete;
import org.apache.iceberg.encryption.EncryptedFiles;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.io.*;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.JsonUtil;

/**
 * Makes the commits in a JSON list, in the SQLite catalog of a folder. Each has a "table", and one of: "schema" (with
 * "properties"), "partitionBy", "drop", "widen", "add" (with "type" and "default"), or "files". A file has a "name", a
 * "format", maybe a "spec" and a "partition", and either "rows" (deletes, if it names "keys"), or "positions" by the
 * names of other files (deletion vectors, if its format is Puffin).
 */
public class IcebergWriter {
    static class LocalFiles implements FileIO {
        public InputFile newInputFile(String path) { return Files.localInput(path); }
        public OutputFile newOutputFile(String path) { return Files.localOutput(path); }
        public void deleteFile(String path) { new File(path).delete(); }
    }

    public static void main(String[] arguments) throws IOException {
        var catalog = new JdbcCatalog(properties -> new LocalFiles(), null, true);
        catalog.initialize("lake", Map.of("uri", "jdbc:sqlite:" + arguments[0] + "/catalog.db", "warehouse", arguments[0]));
        for (JsonNode commit : JsonUtil.mapper().readTree(new File(arguments[1]))) {
            var name = TableIdentifier.parse(commit.get("table").asText());
            if (commit.has("schema")) {
                var properties = JsonUtil.getStringMap("properties", commit);
                catalog.createTable(name, SchemaParser.fromJson(commit.get("schema")), PartitionSpec.unpartitioned(), properties);
            } else {
                change(catalog.loadTable(name), commit);
            }
        }
        System.exit(0);
    }

    static void change(Table table, JsonNode commit) throws IOException {
        if (commit.has("partitionBy")) {
            table.updateSpec().addField(commit.get("partitionBy").asText()).commit();
        } else if (commit.has("drop")) {
            table.updateSchema().deleteColumn(commit.get("drop").asText()).commit();
        } else if (commit.has("widen")) {
            table.updateSchema().updateColumn(commit.get("widen").asText(), Types.LongType.get()).commit();
        } else if (commit.has("add")) {
            var type = Types.fromPrimitiveString(commit.get("type").asText());
            var path = commit.get("add").asText().split("\\.");
            var initial = Expressions.lit(SingleValueParser.fromJson(type, commit.get("default")));
            table.updateSchema().addColumn(path.length > 1 ? path[0] : null, path[path.length - 1], type, initial).commit();
        } else {
            var delta = table.newRowDelta();
            for (JsonNode file : commit.get("files")) {
                write(table, file, delta);
            }
            delta.commit();
        }
    }

    static void write(Table table, JsonNode file, RowDelta delta) throws IOException {
        var format = FileFormat.fromString(file.get("format").asText());
        var spec = table.specs().get(file.path("spec").asInt(table.spec().specId()));
        var partition = spec.isPartitioned() ? (StructLike) value(spec.partitionType(), file.get("partition")) : null;
        var output = EncryptedFiles.plainAsEncryptedOutput(Files.localOutput(location(table, file.get("name").asText())));
        List<String> keys = file.has("keys") ? JsonUtil.getStringList("keys", file) : List.of();
        var ids = keys.stream().mapToInt(key -> table.schema().findField(key).fieldId()).toArray();
        // Deletes have whole rows, as Flink's may.
        var factory = new GenericAppenderFactory(table.schema(), spec, ids, table.schema(), null).setAll(table.properties());
        var rows = file.path("rows").valueStream().map(row -> (GenericRecord) value(table.schema().asStruct(), row)).toList();
        if (format == FileFormat.PUFFIN) {
            var writer = new BaseDVFileWriter(OutputFileFactory.builderFor(table, 0, 0).format(format).build(), path -> null);
            positions(table, file).forEach(delete -> writer.delete(delete.path().toString(), delete.pos(), spec, partition));
            writer.close();
            writer.result().deleteFiles().forEach(delta::addDeletes);
        } else if (file.has("positions")) {
            var writer = factory.newPosDeleteWriter(output, format, partition);
            positions(table, file).forEach(writer::write);
            writer.close();
            delta.addDeletes(writer.toDeleteFile());
        } else if (file.has("keys")) {
            var writer = factory.newEqDeleteWriter(output, format, partition);
            rows.forEach(writer::write);
            writer.close();
            delta.addDeletes(writer.toDeleteFile());
        } else {
            var writer = factory.newDataWriter(output, format, partition);
            rows.forEach(writer::write);
            writer.close();
            delta.addRows(writer.toDataFile());
        }
    }

    static String location(Table table, String name) {
        return table.location() + "/data/" + name;
    }

    static List<PositionDelete<org.apache.iceberg.data.Record>> positions(Table table, JsonNode file) {
        var deletes = new ArrayList<PositionDelete<org.apache.iceberg.data.Record>>();
        file.get("positions").forEachEntry((name, positions) -> positions.forEach(position ->
            deletes.add(PositionDelete.<org.apache.iceberg.data.Record>create().set(location(table, name), position.asLong()))));
        return deletes;
    }

    /** Scalars are in Iceberg's JSON form, a row is an object by names, and a map is a list of pairs. */
    static Object value(Type type, JsonNode json) {
        if (json == null || json.isNull()) {
            return null;
        }
        switch (type) {
            case Types.StructType row -> {
                var record = GenericRecord.create(row);
                row.fields().forEach(field -> record.setField(field.name(), value(field.type(), json.get(field.name()))));
                return record;
            }
            case Types.ListType list -> {
                return json.valueStream().map(element -> value(list.elementType(), element)).toList();
            }
            case Types.MapType map -> {
                var entries = new LinkedHashMap<Object, Object>();
                json.forEach(pair -> entries.put(value(map.keyType(), pair.get(0)), value(map.valueType(), pair.get(1))));
                return entries;
            }
            case Types.TimestampNanoType nanos -> {
                return nanos.shouldAdjustToUTC() ? OffsetDateTime.parse(json.asText()) : LocalDateTime.parse(json.asText());
            }
            case Types.DoubleType ignored -> {
                return Double.valueOf(json.asText());
            }
            default -> {
                return GenericDataUtil.internalToGeneric(type, SingleValueParser.fromJson(type, json));
            }
        }
    }
}
