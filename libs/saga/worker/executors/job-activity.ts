import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';

/** Tells `JobResultCollector` that this node adds a job, whose result may follow soon. */
@Injectable()
export class JobActivity extends EventEmitter<{ activity: [sourceName: string] }> {
  recordActivity(sourceName: string): void {
    this.emit('activity', sourceName);
  }
}
