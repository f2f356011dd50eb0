package com.kiwify.fabric.client;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.StreamWriteFeature;
import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.DeserializationContext;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonDeserializer;
import com.fasterxml.jackson.databind.JsonSerializer;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializationFeature;
import com.fasterxml.jackson.databind.SerializerProvider;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.module.SimpleModule;
import java.io.IOException;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.time.temporal.TemporalAccessor;

/** Lossless JSON serialization, with times in ISO 8601. */
final class Json {
  static final ObjectMapper MAPPER =
      JsonMapper.builder()
          .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
          // Otherwise another service's JSON could be mistaken for an empty result.
          .enable(DeserializationFeature.FAIL_ON_NULL_FOR_PRIMITIVES)
          .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
          .disable(SerializationFeature.WRITE_DATES_AS_TIMESTAMPS)
          // T-SQL would parse a number with an exponent as a float.
          .enable(StreamWriteFeature.WRITE_BIGDECIMAL_AS_PLAIN)
          // The server rejects a bare NaN, but would store "NaN" as text.
          .disable(JsonWriteFeature.WRITE_NAN_AS_STRINGS)
          .addModule(
              new SimpleModule()
                  .addSerializer(Instant.class, createTimeSerializer(DateTimeFormatter.ISO_INSTANT))
                  .addSerializer(OffsetDateTime.class, createTimeSerializer(DateTimeFormatter.ISO_OFFSET_DATE_TIME))
                  .addSerializer(ZonedDateTime.class, createTimeSerializer(DateTimeFormatter.ISO_OFFSET_DATE_TIME))
                  .addSerializer(LocalDateTime.class, createTimeSerializer(DateTimeFormatter.ISO_LOCAL_DATE_TIME))
                  .addSerializer(LocalDate.class, createTimeSerializer(DateTimeFormatter.ISO_LOCAL_DATE))
                  .addSerializer(LocalTime.class, createTimeSerializer(DateTimeFormatter.ISO_LOCAL_TIME))
                  .addDeserializer(Instant.class, new InstantDeserializer()))
          .build();

  private Json() {}

  static byte[] write(Object value) {
    try {
      return MAPPER.writeValueAsBytes(value);
    } catch (JsonProcessingException error) {
      throw new IllegalArgumentException("The request cannot be sent as JSON: " + error.getOriginalMessage(), error);
    }
  }

  private static JsonSerializer<TemporalAccessor> createTimeSerializer(DateTimeFormatter format) {
    return new JsonSerializer<>() {
      @Override
      public void serialize(TemporalAccessor time, JsonGenerator out, SerializerProvider provider) throws IOException {
        out.writeString(format.format(time));
      }
    };
  }

  private static final class InstantDeserializer extends JsonDeserializer<Instant> {
    @Override
    public Instant deserialize(JsonParser in, DeserializationContext context) throws IOException {
      return Instant.parse(in.getText());
    }
  }
}
