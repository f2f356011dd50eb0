package com.kiwify.fabric.client.model.saga;

import java.util.List;

/** How a saga would run. */
public record Plan(List<List<String>> levels, List<Step> steps, List<PossibleGap> possibleGaps, List<String> locks) {
  public record Step(String id, List<String> dependsOn, String guarantee, String compensation) {}

  public record PossibleGap(String stepId, String reason, String message) {}
}
