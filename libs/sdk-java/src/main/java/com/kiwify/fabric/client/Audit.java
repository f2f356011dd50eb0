package com.kiwify.fabric.client;

import static com.kiwify.fabric.client.Transport.buildPath;
import static com.kiwify.fabric.client.Transport.buildQueryString;

import com.kiwify.fabric.client.model.audit.AuditPage;
import java.util.Map;

/** Reads who changed what. Needs the scope {@code admin}. */
public final class Audit {
  private final Transport transport;

  Audit(Transport transport) {
    this.transport = transport;
  }

  /** Takes {@code action}, {@code by}, {@code target}, {@code from}, {@code to}, {@code limit} and {@code cursor}. */
  public AuditPage list(Map<String, ?> filter) {
    return transport.get(buildPath("audit") + buildQueryString(filter), AuditPage.class);
  }
}
