package com.kiwify.fabric.client;

import com.kiwify.fabric.client.model.query.Column;
import com.kiwify.fabric.client.model.query.QueryResponse;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalTime;
import java.util.Base64;
import java.util.Map;
import java.util.UUID;
import java.util.function.UnaryOperator;

/** Runs a query, and converts each value to the Java class of its column's type. */
final class Queries {
  private Queries() {}

  static QueryResponse run(Transport transport, String path, Map<String, ?> request) {
    QueryResponse result = transport.sendWithRetries(
        transport.buildRequest("POST", path, request), QueryResponse.class);
    for (Column column : result.columns()) {
      UnaryOperator<Object> convert = getConverter(column.type());
      for (Map<String, Object> row : result.rows()) {
        Object value = row.get(column.name());
        if (value != null) {
          row.put(column.name(), convert.apply(value));
        }
      }
    }
    return result;
  }

  /** Without conversion, a small {@code long} or an integral {@code decimal} would be parsed as an Integer. */
  private static UnaryOperator<Object> getConverter(String type) {
    return switch (type) {
      case "long" -> value -> ((Number) value).longValue();
      case "float" -> value -> ((Number) value).floatValue();
      case "double" -> value -> ((Number) value).doubleValue();
      case "decimal" -> value -> value instanceof BigDecimal ? value : new BigDecimal(value.toString());
      case "DateTime" -> value -> Instant.parse((String) value);
      case "Date" -> value -> LocalDate.parse((String) value);
      case "Time" -> value -> LocalTime.parse((String) value);
      case "Guid" -> value -> UUID.fromString((String) value);
      case "Binary" -> value -> Base64.getDecoder().decode((String) value);
      default -> UnaryOperator.identity();
    };
  }
}
