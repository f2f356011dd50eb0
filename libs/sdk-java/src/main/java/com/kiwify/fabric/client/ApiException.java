package com.kiwify.fabric.client;

import java.io.Serializable;
import java.util.List;

/** The server returned an error response. */
@SuppressWarnings("serial")
public class ApiException extends KiwiFabricException {
  /** A validation issue, with a JSON Pointer to its location in the request. */
  public record Fault(String pointer, String detail) implements Serializable {}

  record Problem(int status, String code, String detail, String hint, List<Fault> errors) implements Serializable {}

  private final Problem problem;

  private ApiException(Problem problem) {
    super(problem.hint() == null ? problem.detail() : problem.detail() + " " + problem.hint(), null);
    this.problem = problem;
  }

  static ApiException fromProblem(Problem problem) {
    return switch (problem.status()) {
      case 400, 413, 415, 422 -> new Validation(problem);
      case 401 -> new Authentication(problem);
      case 403 -> new Forbidden(problem);
      case 404 -> new NotFound(problem);
      case 409 -> new Conflict(problem);
      default -> new ApiException(problem);
    };
  }

  public int status() {
    return problem.status();
  }

  /** Null when the response is from a gateway. */
  public String code() {
    return problem.code();
  }

  public String detail() {
    return problem.detail();
  }

  public String hint() {
    return problem.hint();
  }

  public List<Fault> errors() {
    return problem.errors() == null ? List.of() : problem.errors();
  }

  /** 400, 413, 415 or 422: the request is invalid. */
  public static final class Validation extends ApiException {
    private Validation(Problem problem) {
      super(problem);
    }
  }

  /** 401: the API key is invalid or revoked. */
  public static final class Authentication extends ApiException {
    private Authentication(Problem problem) {
      super(problem);
    }
  }

  /** 403: the API key lacks the required permission. */
  public static final class Forbidden extends ApiException {
    private Forbidden(Problem problem) {
      super(problem);
    }
  }

  /** 404: the resource does not exist. */
  public static final class NotFound extends ApiException {
    private NotFound(Problem problem) {
      super(problem);
    }
  }

  /** 409: the name or id is already in use, or the resource's state does not allow the operation. */
  public static final class Conflict extends ApiException {
    private Conflict(Problem problem) {
      super(problem);
    }
  }
}
