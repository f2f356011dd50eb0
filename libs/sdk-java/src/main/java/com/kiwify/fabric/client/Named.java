package com.kiwify.fabric.client;

import static com.kiwify.fabric.client.Transport.buildPath;

import java.util.List;
import java.util.Map;

/** A collection of server resources of one type, addressed by name. */
public abstract class Named<T> {
  final Transport transport;
  final String route;
  final Class<T> type;
  private final String listKey;

  Named(Transport transport, String route, String listKey, Class<T> type) {
    this.transport = transport;
    this.route = route;
    this.listKey = listKey;
    this.type = type;
  }

  public List<T> list() {
    return convertList(transport.get(buildPath(route), Map.class).get(listKey), type);
  }

  public T get(String name) {
    return transport.get(buildPath(route, name), type);
  }

  public void delete(String name) {
    transport.sendOnce(transport.buildRequest(buildPath(route, name)).DELETE(), Void.class);
  }

  static <E> List<E> convertList(Object items, Class<E> type) {
    return Json.MAPPER.convertValue(items, Json.MAPPER.getTypeFactory().constructCollectionType(List.class, type));
  }
}
