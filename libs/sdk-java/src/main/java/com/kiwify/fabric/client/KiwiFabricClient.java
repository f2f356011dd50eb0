package com.kiwify.fabric.client;

import com.kiwify.fabric.client.model.key.Caller;
import com.kiwify.fabric.client.model.query.QueryResponse;
import java.time.Duration;
import java.util.Map;

/** A thread-safe Kiwi Fabric client. A call that fails throws a {@link KiwiFabricException}. */
public final class KiwiFabricClient {
  /** Exceeds the server's query timeout of five minutes. */
  private static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(330);

  private static final int DEFAULT_RETRIES = 4;

  private final Transport transport;

  public KiwiFabricClient(String url, String apiKey) {
    this(url, apiKey, DEFAULT_TIMEOUT, DEFAULT_RETRIES);
  }

  /** {@code timeout} applies to each request. An idempotent call is retried up to {@code retries} times. */
  public KiwiFabricClient(String url, String apiKey, Duration timeout, int retries) {
    this(url, apiKey, timeout, retries, null);
  }

  /** For a key that sees all teams, every call acts as {@code team} unless that is null. */
  public KiwiFabricClient(String url, String apiKey, Duration timeout, int retries, String team) {
    transport = new Transport(url, apiKey, timeout, retries, team);
  }

  public QueryResponse query(String sql) {
    return query(sql, Map.of());
  }

  /** Runs one T-SQL {@code SELECT}. Parameters are named without the {@code @}. */
  public QueryResponse query(String sql, Map<String, ?> parameters) {
    return Queries.run(transport, Transport.buildPath("query"), Map.of("sql", sql, "parameters", parameters));
  }

  /** Returns the name, scopes and grants of this client's API key. */
  public Caller me() {
    return transport.get(Transport.buildPath("me"), Caller.class);
  }

  public Sagas sagas() {
    return new Sagas(transport);
  }

  public BulkOperations bulkOperations() {
    return new BulkOperations(transport);
  }

  public Definitions definitions() {
    return new Definitions(transport);
  }

  public DataSources dataSources() {
    return new DataSources(transport);
  }

  public Capabilities capabilities() {
    return new Capabilities(transport);
  }

  public VirtualTables virtualTables() {
    return new VirtualTables(transport);
  }

  public Uploads files() {
    return new Uploads(transport);
  }

  public Resources resources() {
    return new Resources(transport);
  }

  public Keys keys() {
    return new Keys(transport);
  }

  public Audit audit() {
    return new Audit(transport);
  }

  @Override
  public String toString() {
    return "KiwiFabricClient[" + transport.url + "]";
  }
}
