package com.kiwify.fabric.client;

import static com.kiwify.fabric.client.Transport.buildPath;

import com.kiwify.fabric.client.model.saga.BulkOperation;
import com.kiwify.fabric.client.model.saga.CreatedBulkOperation;
import java.util.Map;

/** Cancels or reruns all sagas that match a filter, or retries or accepts their gaps, in the background. */
public final class BulkOperations {
  private static final long MIN_POLL_DELAY_MS = 10;
  private static final long MAX_POLL_DELAY_MS = 250;

  private final Transport transport;

  BulkOperations(Transport transport) {
    this.transport = transport;
  }

  /** Takes {@code action}, {@code filter}, {@code note} and {@code dryRun}. Returns as soon as it is stored. */
  public CreatedBulkOperation create(Map<String, ?> operation) {
    var request = transport.buildRequest("POST", buildPath("bulk-operations"), operation);
    return transport.sendOnce(request, CreatedBulkOperation.class);
  }

  public BulkOperation get(String id) {
    return transport.get(buildPath("bulk-operations", id), BulkOperation.class);
  }

  /** Returns immediately. The operation ends after its current batch. */
  public BulkOperation stop(String id) {
    var request = transport.buildRequest("POST", buildPath("bulk-operations", id, "stop"), null);
    return transport.sendWithRetries(request, BulkOperation.class);
  }

  /** Waits until the operation is completed or stopped. */
  public BulkOperation await(String id) {
    BulkOperation operation = get(id);
    long delayMs = MIN_POLL_DELAY_MS;
    while (operation.status().equals("running")) {
      Transport.sleep(delayMs);
      delayMs = Math.min(2 * delayMs, MAX_POLL_DELAY_MS);
      operation = transport.getAcrossRestarts(buildPath("bulk-operations", id), BulkOperation.class);
    }
    return operation;
  }
}
