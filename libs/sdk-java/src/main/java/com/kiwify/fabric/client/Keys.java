package com.kiwify.fabric.client;

import static com.kiwify.fabric.client.Transport.buildPath;

import com.kiwify.fabric.client.model.key.ApiKey;
import com.kiwify.fabric.client.model.key.CreatedApiKey;
import java.util.List;
import java.util.Map;

/** Manages API keys. Needs the scope {@code admin}. */
public final class Keys {
  private final Transport transport;

  Keys(Transport transport) {
    this.transport = transport;
  }

  /**
   * Takes {@code name}, {@code scopes}, {@code team}, {@code sources}, {@code definitions}, {@code areas},
   * {@code inlineSteps} and {@code expiresAt}.
   */
  public CreatedApiKey create(Map<String, ?> fields) {
    return transport.sendOnce(transport.buildRequest("POST", buildPath("keys"), fields), CreatedApiKey.class);
  }

  /** Lists the keys that are not revoked. */
  public List<ApiKey> list() {
    return Named.convertList(transport.get(buildPath("keys"), Map.class).get("keys"), ApiKey.class);
  }

  /** Updates a key. An omitted field keeps its value, and null restores its default. */
  public ApiKey update(String id, Map<String, ?> changes) {
    return update(id, changes, null);
  }

  /** Updates a key, unless the etag in {@code ifMatch} is stale. */
  public ApiKey update(String id, Map<String, ?> changes, String ifMatch) {
    return transport.put(buildPath("keys", id), changes, ifMatch, ApiKey.class);
  }

  public void revoke(String id) {
    transport.sendOnce(transport.buildRequest(buildPath("keys", id)).DELETE(), Void.class);
  }
}
