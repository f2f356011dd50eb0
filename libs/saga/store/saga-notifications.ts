import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';

interface Events {
  /** A saga that this node accepted became inactive on another node, or a saga with `is_followed` has a new log entry. */
  notification: [id: string];
  /** The connection that receives notifications was opened. Any that were sent without a connection are lost. */
  listening: [];
  /** A commit of this node has granted these sagas their locks. */
  locksGranted: [ids: string[]];
  /** A commit of this node has created a bulk operation. */
  bulkOperationCreated: [];
}

/** Emits what PostgreSQL reports about sagas: to `Membership` as notifications, and to `GroupCommit` as results. */
@Injectable()
export class SagaNotifications extends EventEmitter<Events> {}
