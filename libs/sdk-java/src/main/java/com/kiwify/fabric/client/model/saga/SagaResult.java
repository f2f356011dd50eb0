package com.kiwify.fabric.client.model.saga;

import java.time.Instant;
import java.util.List;
import java.util.Map;

/** The current state of a saga: its steps in request order, then its compensations in the order they ran. */
public record SagaResult(
    String sagaId,
    String name,
    boolean success,
    String status,
    Instant createdAt,
    long durationMs,
    String errorMessage,
    String definition,
    Integer version,
    List<StepResult> steps,
    List<Gap> gaps,
    Object output,
    Map<String, String> labels,
    String rerunOf,
    String rerunAs,
    Boolean isSignalIgnored,
    WaitingFor waitingFor) {
  /** Whether the saga has ended or needs an operator's attention. */
  public boolean settled() {
    return !status.equals("running") && !status.equals("compensating");
  }
}
