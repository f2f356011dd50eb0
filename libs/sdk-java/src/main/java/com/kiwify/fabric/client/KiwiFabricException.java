package com.kiwify.fabric.client;

/** The base class of the errors that a call can fail with. */
public abstract class KiwiFabricException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private String sagaId;

  KiwiFabricException(String message, Throwable cause) {
    super(message, cause);
  }

  /** Set by {@code run} and {@code submit}. Resubmitting the saga with this id cannot run it twice. */
  public String sagaId() {
    return sagaId;
  }

  KiwiFabricException withSagaId(String id) {
    sagaId = id;
    return this;
  }
}
