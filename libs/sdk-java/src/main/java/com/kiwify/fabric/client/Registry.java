package com.kiwify.fabric.client;

import static com.kiwify.fabric.client.Transport.buildPath;

import java.util.Map;

/**
 * A catalog collection whose resources can be created and updated. Fields have the names that the HTTP API gives them.
 */
public class Registry<T> extends Named<T> {
  Registry(Transport transport, String route, String listKey, Class<T> type) {
    super(transport, route, listKey, type);
  }

  public T create(Map<String, ?> fields) {
    return transport.sendOnce(transport.buildRequest("POST", buildPath(route), fields), type);
  }

  /** Updates a resource. An omitted field keeps its value. */
  public T update(String name, Map<String, ?> changes) {
    return update(name, changes, null);
  }

  /** Updates a resource, unless the etag in {@code ifMatch} is stale. */
  public T update(String name, Map<String, ?> changes, String ifMatch) {
    return transport.put(buildPath(route, name), changes, ifMatch, type);
  }
}
