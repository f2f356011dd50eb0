import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.module.SimpleModule;
import com.fasterxml.jackson.databind.ser.std.ToStringSerializer;
import com.kiwify.fabric.client.*;
import java.io.*;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.time.*;
import java.util.*;

/** Runs the scenarios' calls through the Java SDK: reads one JSON request per line and writes one JSON response. */
public class Adapter {
  static final ObjectMapper JSON =
      new ObjectMapper()
          .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
          .registerModule(new SimpleModule().addSerializer(Instant.class, ToStringSerializer.instance));
  static final Map<List<Object>, KiwiFabricClient> CLIENTS = new HashMap<>();

  record CallRequest(String url, String key, int retries, int timeoutSeconds, String team, String call, List<Object> args) {
    String getText(int index) {
      return (String) args.get(index);
    }

    @SuppressWarnings("unchecked")
    Map<String, Object> getMap(int index) {
      return (Map<String, Object>) args.get(index);
    }

    InputStream getStream(int index) {
      return new ByteArrayInputStream(getText(index).getBytes(UTF_8));
    }
  }

  public static void main(String[] args) throws IOException {
    var lines = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line; (line = lines.readLine()) != null; ) {
      System.out.println(JSON.writeValueAsString(handleRequest(JSON.readValue(line, CallRequest.class))));
    }
  }

  static Map<String, Object> handleRequest(CallRequest request) {
    KiwiFabricClient client = null;
    try {
      client =
          CLIENTS.computeIfAbsent(
              List.of(request.url, request.key, request.retries, request.timeoutSeconds, String.valueOf(request.team)),
              settings -> new KiwiFabricClient(request.url, request.key, Duration.ofSeconds(request.timeoutSeconds), request.retries, request.team));
      return Collections.singletonMap("value", dispatchCall(client, request));
    } catch (IOException | RuntimeException error) {
      var trace = new StringWriter();
      error.printStackTrace(new PrintWriter(trace));
      var details = new HashMap<String, Object>();
      details.put("kind", error.getClass().getSimpleName().replaceAll("^Illegal|Exception$", ""));
      details.put("debugOutput", trace + " " + client);
      if (error instanceof KiwiFabricException sdkError) {
        details.put("sagaId", sdkError.sagaId());
      }
      if (error instanceof ApiException apiError) {
        details.putAll(Map.of("status", apiError.status(), "detail", apiError.detail(), "errors", apiError.errors()));
        details.put("code", apiError.code());
        details.put("hint", apiError.hint());
      }
      return Map.of("error", details);
    }
  }

  static Object dispatchCall(KiwiFabricClient client, CallRequest request) throws IOException {
    return switch (request.call) {
      case "query" -> request.args.size() == 1 ? client.query(request.getText(0)) : client.query(request.getText(0), request.getMap(1));
      case "roundTrip" -> roundTrip(client, request.getText(0));
      case "sagas.run" -> client.sagas().run(request.getMap(0));
      case "sagas.submit" -> client.sagas().submit(request.getMap(0));
      case "sagas.plan" -> client.sagas().plan(request.getMap(0));
      case "sagas.test" -> client.sagas().test(request.getMap(0));
      case "sagas.get" -> client.sagas().get(request.getText(0));
      case "sagas.wait" -> client.sagas().await(request.getText(0));
      case "sagas.erase" -> client.sagas().erase(request.getText(0));
      case "sagas.cancel" -> client.sagas().cancel(request.getText(0));
      case "sagas.list" -> {
        request.getMap(0).computeIfPresent("from", (name, text) -> OffsetDateTime.parse((String) text));
        yield client.sagas().list(request.getMap(0));
      }
      case "sagas.rerun" -> client.sagas().rerun(request.getText(0), request.getMap(1));
      case "bulkOperations.create" -> client.bulkOperations().create(request.getMap(0));
      case "bulkOperations.get" -> client.bulkOperations().get(request.getText(0));
      case "bulkOperations.wait" -> client.bulkOperations().await(request.getText(0));
      case "bulkOperations.stop" -> client.bulkOperations().stop(request.getText(0));
      case "resources.apply" -> client.resources().apply(request.getMap(0));
      case "resources.export" -> client.resources().export();
      case "definitions.putIfMatch" -> {
        var options = request.getMap(2);
        yield client.definitions().put(request.getText(0), request.getMap(1), (String) options.get("ifMatch"), (Integer) options.get("fromVersion"));
      }
      case "virtualTables.updateIfMatch" -> client.virtualTables().update(request.getText(0), request.getMap(1), (String) request.getMap(2).get("ifMatch"));
      case "dataSources.updateIfMatch" -> client.dataSources().update(request.getText(0), request.getMap(1), (String) request.getMap(2).get("ifMatch"));
      case "capabilities.updateIfMatch" -> client.capabilities().update(request.getText(0), request.getMap(1), (String) request.getMap(2).get("ifMatch"));
      case "keys.updateIfMatch" -> client.keys().update(request.getText(0), request.getMap(1), (String) request.getMap(2).get("ifMatch"));
      case "dataSources.deleteCascade" -> {
        client.dataSources().delete(request.getText(0), (boolean) request.getMap(1).get("cascade"));
        yield null;
      }
      case "me" -> client.me();
      case "keys.create" -> client.keys().create(request.getMap(0));
      case "keys.list" -> client.keys().list();
      case "keys.update" -> client.keys().update(request.getText(0), request.getMap(1));
      case "keys.revoke" -> {
        client.keys().revoke(request.getText(0));
        yield null;
      }
      case "audit.list" -> client.audit().list(request.getMap(0));
      case "sagas.locks" -> client.sagas().locks(request.getMap(0));
      case "sagas.gaps" -> client.sagas().gaps(request.getMap(0));
      case "sagas.repair", "sagas.force" -> client.sagas().repair(request.getText(0), request.getText(1), request.getMap(2));
      case "sagas.signal" -> client.sagas().signal(request.getText(0), request.getText(1), request.args.get(2));
      case "definitions.put" -> client.definitions().put(request.getText(0), request.getMap(1));
      case "definitions.getVersion" -> client.definitions().get(request.getText(0), (int) request.args.get(1));
      case "dataSources.test" -> client.dataSources().test(request.getText(0));
      case "dataSources.discover" -> client.dataSources().discover(request.getText(0), request.getMap(1));
      case "capabilities.execute" -> client.capabilities().execute(request.getText(0), request.getMap(1));
      case "files.upload" -> client.files().upload(Path.of(request.getText(0)));
      case "files.uploadStream" -> client.files().upload(request.getStream(0), request.getText(1), request.getText(2));
      case "files.uploadFailingStream" -> client.files().upload(createFailingStream(request.getStream(0)), request.getText(1), null);
      default -> dispatchCollectionCall(client, request);
    };
  }

  static Object dispatchCollectionCall(KiwiFabricClient client, CallRequest request) {
    String[] parts = request.call.split("\\.");
    Named<?> collection =
        Map.of(
                "dataSources", client.dataSources(),
                "capabilities", client.capabilities(),
                "virtualTables", client.virtualTables(),
                "definitions", client.definitions(),
                "files", client.files())
            .get(parts[0]);
    return switch (parts[1]) {
      case "list" -> collection.list();
      case "get" -> collection.get(request.getText(0));
      case "delete" -> {
        collection.delete(request.getText(0));
        yield null;
      }
      case "create" -> ((Registry<?>) collection).create(request.getMap(0));
      case "update" -> ((Registry<?>) collection).update(request.getText(0), request.getMap(1));
      default -> throw new UnsupportedOperationException(request.call);
    };
  }

  /** Stores values of native types, and returns the names of the columns whose values changed. */
  static List<String> roundTrip(KiwiFabricClient client, String table) {
    var row = new HashMap<String, Object>();
    row.put("id", Long.MAX_VALUE);
    row.put("small", 1L);
    row.put("amount", new BigDecimal("1234567890123456789012345678.0123456789"));
    row.put("tiny", new BigDecimal("1E-10"));
    row.put("ratio", 0.1);
    row.put("at", Instant.parse("2030-01-31T09:00:00.123456Z"));
    row.put("day", LocalDate.of(2030, 1, 31));
    row.put("clock", LocalTime.of(9, 0));
    row.put("guid", UUID.fromString("0a1b2c3d-0000-4000-8000-00000000000f"));
    row.put("bytes", new byte[] {0, -1});
    row.put("note", null);
    var step = Map.of("id", "store", "operation", "insert", "table", table, "payload", row);
    client.sagas().run(Map.of("steps", List.of(step)));
    var storedRow = client.query("SELECT * FROM " + table + " WHERE at = @at AND amount = @amount", row).rows().get(0);
    return row.keySet().stream()
        .filter(name -> !storedRow.containsKey(name) || !Objects.deepEquals(row.get(name), storedRow.get(name)))
        .toList();
  }

  static InputStream createFailingStream(InputStream prefix) {
    return new SequenceInputStream(
        prefix,
        new InputStream() {
          @Override
          public int read() throws IOException {
            throw new IOException("Simulated read failure.");
          }
        });
  }
}
