package com.kiwify.fabric.client;

import static com.kiwify.fabric.client.Transport.buildPath;

import com.kiwify.fabric.client.model.catalog.Capability;
import com.kiwify.fabric.client.model.catalog.DataSource;
import com.kiwify.fabric.client.model.catalog.SourceTest;
import java.util.List;
import java.util.Map;

/** The registered databases, services and files. */
public final class DataSources extends Registry<DataSource> {
  DataSources(Transport transport) {
    super(transport, "datasources", "dataSources", DataSource.class);
  }

  /** With {@code cascade}, also deletes the source's capabilities. */
  public void delete(String name, boolean cascade) {
    var path = buildPath(route, name) + (cascade ? "?cascade=true" : "");
    transport.sendOnce(transport.buildRequest(path).DELETE(), Void.class);
  }

  public SourceTest test(String name) {
    return transport.sendWithRetries(
        transport.buildRequest("POST", buildPath(route, name, "test"), null), SourceTest.class);
  }

  /** Lists a source's tables. Takes {@code register}, {@code refresh}, {@code prefix} and {@code tables}. */
  public List<Capability> discover(String name, Map<String, ?> options) {
    var request = transport.buildRequest("POST", buildPath(route, name, "discover"), options);
    return convertList(transport.sendOnce(request, Map.class).get("tables"), Capability.class);
  }
}
