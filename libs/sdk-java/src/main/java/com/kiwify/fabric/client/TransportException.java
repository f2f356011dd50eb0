package com.kiwify.fabric.client;

/** No complete response arrived. The server may have processed the request. */
public final class TransportException extends KiwiFabricException {
  private static final long serialVersionUID = 1;

  TransportException(String message, Throwable cause) {
    super(message, cause);
  }
}
