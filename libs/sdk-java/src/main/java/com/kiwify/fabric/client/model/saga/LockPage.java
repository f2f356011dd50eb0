package com.kiwify.fabric.client.model.saga;

import java.util.List;

/** The locks that sagas hold or wait for. The last page has no cursor. */
public record LockPage(List<Lock> locks, String nextCursor) {
  /** The saga id is that of the holder, and is null while the first waiter needs another of its locks. */
  public record Lock(String name, String sagaId, int waiterCount, String team) {}
}
