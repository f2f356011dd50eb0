package com.kiwify.fabric.client.model.saga;

import java.util.List;
import java.util.Map;

/** Whether a saga's compensations restore its databases. Stubs and steps on services are not compared. */
public record SagaTestResult(boolean passed, List<Run> runs, List<String> uncomparedStepIds) {
  /** The failed step's id is null for the run that fails after the last step. */
  public record Run(
      String failedStepId,
      String sagaId,
      boolean passed,
      String errorMessage,
      String status,
      List<Gap> gaps,
      List<RowDifference> differences) {}

  /** A row that was not restored. It did not exist where {@code before} or {@code after} is null. */
  public record RowDifference(
      String dataSource,
      String table,
      Map<String, Object> key,
      Map<String, Object> before,
      Map<String, Object> after) {}
}
