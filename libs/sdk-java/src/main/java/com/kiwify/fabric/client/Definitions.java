package com.kiwify.fabric.client;

import static com.kiwify.fabric.client.Transport.buildPath;

import com.kiwify.fabric.client.model.saga.Definition;
import java.util.Map;

/** Saved, versioned lists of steps. A saga with a {@code definition} and {@code parameters} runs one. */
public final class Definitions extends Named<Definition> {
  Definitions(Transport transport) {
    super(transport, "saga-definitions", "definitions", Definition.class);
  }

  public Definition put(String name, Map<String, ?> definition) {
    return put(name, definition, null, null);
  }

  /**
   * Saves a version, unless the etag in {@code ifMatch} is stale. Masks get the secrets of {@code fromVersion}. Either
   * may be null.
   */
  public Definition put(String name, Map<String, ?> definition, String ifMatch, Integer fromVersion) {
    var path = buildPath(route, name) + (fromVersion == null ? "" : "?fromVersion=" + fromVersion);
    return transport.put(path, definition, ifMatch, type);
  }

  public Definition get(String name, int version) {
    return transport.get(buildPath(route, name) + "?version=" + version, type);
  }
}
