package com.kiwify.fabric.client;

import static com.kiwify.fabric.client.Transport.buildPath;
import static com.kiwify.fabric.client.Transport.buildQueryString;

import com.kiwify.fabric.client.model.saga.Erasure;
import com.kiwify.fabric.client.model.saga.GapPage;
import com.kiwify.fabric.client.model.saga.LockPage;
import com.kiwify.fabric.client.model.saga.Plan;
import com.kiwify.fabric.client.model.saga.SagaPage;
import com.kiwify.fabric.client.model.saga.SagaResult;
import com.kiwify.fabric.client.model.saga.SagaTestResult;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.UUID;
import java.util.function.UnaryOperator;

/** Runs and inspects sagas. A saga is a map with the names that the HTTP API gives its fields. */
public final class Sagas {
  /** Below the one-minute response timeout of many gateways. */
  private static final long MAX_WAIT_SECONDS = 30;

  private static final long INITIAL_POLL_INTERVAL_MS = 50;
  private static final long MAX_POLL_INTERVAL_MS = 1000;

  private final Transport transport;
  private final String preferWait;

  Sagas(Transport transport) {
    this.transport = transport;
    preferWait = "wait=" + Math.min(transport.timeout.toSeconds() / 2, MAX_WAIT_SECONDS);
  }

  /** Runs a saga until it ends or needs attention. A compensated saga is a result, not an exception. */
  public SagaResult run(Map<String, ?> saga) {
    return postSaga(saga, preferWait, this::pollUntilInactive);
  }

  /** Returns as soon as the saga is stored. */
  public SagaResult submit(Map<String, ?> saga) {
    return postSaga(saga, "respond-async", UnaryOperator.identity());
  }

  /** Waits until the saga ends or needs attention, and returns its result. */
  public SagaResult await(String sagaId) {
    return pollUntilInactive(get(sagaId));
  }

  /** Like {@link #await(String)}, but returns the current result after about {@code timeout}. */
  public SagaResult await(String sagaId, Duration timeout) {
    return pollUntilInactive(get(sagaId), timeout);
  }

  public Plan plan(Map<String, ?> saga) {
    return transport.sendWithRetries(transport.buildRequest("POST", buildPath("sagas", "plan"), saga), Plan.class);
  }

  /**
   * Tests that a saga's compensations restore its databases, with real writes. Takes {@code saga}, {@code stubs} and
   * {@code ignore}. A test that fails is a result, not an exception.
   */
  public SagaTestResult test(Map<String, ?> test) {
    return transport.sendOnce(transport.buildRequest("POST", buildPath("saga-tests"), test), SagaTestResult.class);
  }

  public SagaResult get(String sagaId) {
    return transport.get(buildPath("sagas", sagaId), SagaResult.class);
  }

  /** Takes the filters of {@code GET /api/sagas}, such as {@code label}. A collection repeats its filter. */
  public SagaPage list(Map<String, ?> filter) {
    return transport.get(buildPath("sagas") + buildQueryString(filter), SagaPage.class);
  }

  /** Cancels a saga and returns immediately. Use {@link #await} to wait for the compensation. */
  public SagaResult cancel(String sagaId) {
    return transport.sendWithRetries(
        transport.buildRequest("POST", buildPath("sagas", sagaId, "cancel"), null), SagaResult.class);
  }

  /** Erases a finished saga that has no open gap. Its id stays taken. */
  public Erasure erase(String sagaId) {
    return transport.sendWithRetries(transport.buildRequest("DELETE", buildPath("sagas", sagaId), null), Erasure.class);
  }

  /**
   * Starts a new saga from a compensated one, and returns as soon as it is stored. It starts at most one. Takes {@code
   * parameters} and {@code sagaId}.
   */
  public SagaResult rerun(String sagaId, Map<String, ?> changes) {
    var request = transport.buildRequest("POST", buildPath("sagas", sagaId, "rerun"), changes);
    return transport.sendWithRetries(request.header("Prefer", "respond-async"), SagaResult.class);
  }

  /** Delivers the body to the saga's {@code wait} steps for this signal, and returns immediately. */
  public SagaResult signal(String sagaId, String name, Object body) {
    var request = transport.buildRequest("POST", buildPath("sagas", sagaId, "signals", name), body);
    return transport.sendWithRetries(request, SagaResult.class);
  }

  /** Lists the locks that sagas hold or wait for. Takes {@code limit} and {@code cursor}. */
  public LockPage locks(Map<String, ?> page) {
    return transport.get(buildPath("locks") + buildQueryString(page), LockPage.class);
  }

  /** Lists the open gaps of all sagas. Takes {@code reason}, {@code limit} and {@code cursor}. */
  public GapPage gaps(Map<String, ?> page) {
    return transport.get(buildPath("gaps") + buildQueryString(page), GapPage.class);
  }

  /**
   * Takes {@code action}, {@code note}, {@code output} and, with {@code force}, {@code expectedDetails}. Waits until the
   * saga ends or needs attention.
   */
  public SagaResult repair(String sagaId, String stepId, Map<String, ?> repair) {
    var request =
        transport.buildRequest("POST", buildPath("sagas", sagaId, "gaps", stepId), repair).header("Prefer", preferWait);
    return pollUntilInactive(transport.sendOnce(request, SagaResult.class));
  }

  private SagaResult postSaga(Map<String, ?> saga, String prefer, UnaryOperator<SagaResult> onSubmitted) {
    Map<String, Object> sagaWithId = new LinkedHashMap<>(saga);
    sagaWithId.putIfAbsent("sagaId", UUID.randomUUID());
    var request = transport.buildRequest("POST", buildPath("sagas"), sagaWithId).header("Prefer", prefer);
    try {
      return onSubmitted.apply(transport.sendWithRetries(request, SagaResult.class));
    } catch (KiwiFabricException error) {
      throw error.withSagaId(sagaWithId.get("sagaId").toString());
    }
  }

  private SagaResult pollUntilInactive(SagaResult result) {
    return pollUntilInactive(result, ChronoUnit.FOREVER.getDuration());
  }

  private SagaResult pollUntilInactive(SagaResult initialResult, Duration timeout) {
    long start = System.nanoTime();
    long delayMs = INITIAL_POLL_INTERVAL_MS;
    SagaResult result = initialResult;
    while (!result.settled() && Duration.ofNanos(System.nanoTime() - start).compareTo(timeout) < 0) {
      Transport.sleep(delayMs);
      delayMs = Math.min(2 * delayMs, MAX_POLL_INTERVAL_MS);
      result = transport.getAcrossRestarts(buildPath("sagas", result.sagaId()), SagaResult.class);
    }
    return result;
  }
}
