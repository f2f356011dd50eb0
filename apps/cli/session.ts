import { KiwiFabricClient } from '#client';
import { UsageError } from './exit.ts';
import * as input from './input.ts';
import { Output } from './terminal/output.ts';

interface GlobalOptions {
  readonly url: string;
  readonly apiKey?: string;
  readonly team?: string;
  readonly json?: boolean;
}

/** The context of one command: its global options, input helpers, output and API client. */
export class Session {
  readonly input = input;
  readonly out: Output;

  constructor(readonly options: GlobalOptions) {
    this.out = new Output(options.json === true);
  }

  /**
   * A client with a single retry, so that an unavailable server is reported quickly. Saga calls still survive a
   * restart.
   */
  get client(): KiwiFabricClient {
    const { url, apiKey, team } = this.options;
    if (!apiKey)
      throw new UsageError('Set KIWI_API_KEY, or pass --api-key. The server prints an admin key at its first start.');
    try {
      return new KiwiFabricClient(url, apiKey, { retries: 1, team });
    } catch (error) {
      throw new UsageError((error as Error).message);
    }
  }
}
