/** A message that a broker has delivered, and that is not yet acknowledged. */
export interface IncomingMessage {
  /** The same for each redelivery, and different for each message of the queue. Undefined if the sender set none. */
  readonly id?: string;
  /** May not be valid JSON, or valid UTF-8. */
  readonly body: Buffer;
}

/** `accepted` acknowledges the message. `rejected` keeps it, with `reason`, where it blocks no other message. */
export type MessageDisposition =
  { readonly kind: 'accepted'; readonly sagaId: string } | { readonly kind: 'rejected'; readonly reason: string };

export interface ConsumerOptions {
  /** The maximum number of unacknowledged messages. */
  readonly concurrency: number;
  /**
   * `signal` aborts when the consumer closes or the broker withdraws the delivery. Only then may the promise reject,
   * which returns the message to its queue.
   */
  readonly handleMessage: (message: IncomingMessage, signal: AbortSignal) => Promise<MessageDisposition>;
  /** Reports why the consumer cannot consume or, with undefined, that it can again. The message has no secret. */
  readonly onStatus: (errorMessage: string | undefined) => void;
}

export interface Consumer {
  /** Stops the deliveries, waits for the handlers in progress, and closes the connection. Never rejects. */
  close(): Promise<void>;
}
