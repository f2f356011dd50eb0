package com.kiwify.fabric.client;

import static com.kiwify.fabric.client.Transport.buildPath;

import com.kiwify.fabric.client.model.catalog.ApplyResult;
import java.util.List;
import java.util.Map;

/** Applies and exports sources, capabilities, virtual tables and definitions as documents. */
public final class Resources {
  private final Transport transport;

  record ResourceList(List<Map<String, Object>> resources) {}

  Resources(Transport transport) {
    this.transport = transport;
  }

  /** Takes {@code resources}, {@code dryRun}, {@code prune} and {@code set}. Stores all the resources, or none. */
  public ApplyResult apply(Map<String, ?> request) {
    return transport.sendOnce(transport.buildRequest("POST", buildPath("apply"), request), ApplyResult.class);
  }

  /** Returns the documents that {@link #apply} takes, with their secrets masked. */
  public List<Map<String, Object>> export() {
    return transport.get(buildPath("export"), ResourceList.class).resources();
  }
}
