import { Injectable } from '@nestjs/common';

/** Records that this node has begun to shut down, after which no request may start to wait for a saga. */
@Injectable()
export class DrainState {
  private hasBegun = false;

  get isDraining(): boolean {
    return this.hasBegun;
  }

  beginDrain(): void {
    this.hasBegun = true;
  }
}
