package com.kiwify.fabric.client;

import com.kiwify.fabric.client.model.catalog.Capability;
import com.kiwify.fabric.client.model.query.QueryResponse;
import java.util.Map;

/** The registered tables and procedures. */
public final class Capabilities extends Registry<Capability> {
  Capabilities(Transport transport) {
    super(transport, "capabilities", "capabilities", Capability.class);
  }

  /** Runs an {@code SpRead} procedure. */
  public QueryResponse execute(String name, Map<String, ?> parameters) {
    return Queries.run(transport, Transport.buildPath(route, name, "execute"), Map.of("parameters", parameters));
  }
}
