import { Injectable } from '@nestjs/common';
import { type Connector, type Driver, MASK, type SourceConfig, type SourceType } from '#connector';
import { FabricError, getErrorMessage } from '#errors';
import { parseJson, stringifyJson } from '#json';
import { Logger, SecretCipher, Settings } from '#runtime';
import { isIntegerInRange } from '#http/server';
import { CatalogOptions } from './catalog-options.ts';
import type { DataSourceEntity } from './entities.ts';
import type { Source } from './snapshot.ts';
import { parseRateLimit } from './throttling/rate-limit.ts';
import { RateLimiter } from './throttling/rate-limiter.ts';
import { RateTokenRepository } from './throttling/rate-token.repository.ts';
import { SourceBackoffs } from './throttling/source-backoffs.ts';
import { SourceThrottle } from './throttling/source-throttle.ts';

const MAX_CONCURRENCY = 100_000;

/** Opens the connector of a stored data source through its driver. */
@Injectable()
export class SourceOpener {
  constructor(
    private readonly options: CatalogOptions,
    private readonly cipher: SecretCipher,
    private readonly settings: Settings,
    private readonly log: Logger,
    private readonly rateTokens: RateTokenRepository,
    private readonly backoffs: SourceBackoffs,
  ) {}

  selectDriver(type: SourceType, subType: string | undefined, connectionStringTemplate: string): Driver {
    const driversOfType = this.options.drivers.filter((driver) => driver.type === type);
    const driver = driversOfType.find((candidate) =>
      subType === undefined || candidate.subType === undefined
        ? candidate.acceptsConnectionString(connectionStringTemplate)
        : candidate.subType.toLowerCase() === subType.toLowerCase(),
    );
    if (driver) return driver;
    const supportedKinds = this.options.drivers.map((candidate) =>
      candidate.subType ? `${candidate.type} (${candidate.subType})` : candidate.type,
    );
    const [pointer, detail] =
      driversOfType.length === 0
        ? ['/type', `Sources of type "${type}" are not supported.`]
        : subType === undefined
          ? ['/subType', 'The connection string does not identify the kind of source, so "subType" is required.']
          : ['/subType', `"${subType}" is not a supported kind of ${type} source.`];
    throw new FabricError('UNSUPPORTED', detail, {
      pointer,
      hint: `The supported kinds are ${supportedKinds.join(', ')}.`,
    });
  }

  encryptConfig(config: SourceConfig): string {
    return this.cipher.encrypt(stringifyJson(config));
  }

  /**
   * Like `open`, but on failure returns a source that rejects every call. A stored source can fail to open, for example
   * after its certificate file is deleted, and that must not stop the node.
   */
  async openSourceWithFallback(row: DataSourceEntity): Promise<Source> {
    try {
      return await this.open(row);
    } catch (error) {
      const reason = `Source "${row.name}" cannot be opened on this node. ${getErrorMessage(error)}`;
      this.log.error(reason);
      return {
        name: row.name,
        row,
        config: this.decryptConfig(row),
        concurrency: 1,
        connector: createUnavailableConnector(row.id, reason),
        throttle: new SourceThrottle(row.name, undefined, this.backoffs),
      };
    }
  }

  /** Without `isThrottled`, the connector ignores the source's rate limit. */
  async open(row: DataSourceEntity, { isThrottled = true } = {}): Promise<Source> {
    const config = this.decryptConfig(row);
    const driver = this.selectDriver(row.type, row.subType ?? undefined, config.connectionStringTemplate);
    const concurrency = config.options.concurrency ?? driver.defaultConcurrency;
    if (!isIntegerInRange(concurrency, 1, MAX_CONCURRENCY)) {
      throw new FabricError('INVALID_FIELD', `"concurrency" must be an integer from 1 to ${MAX_CONCURRENCY}.`, {
        pointer: '/options/concurrency',
      });
    }
    const { maxUndoRows, maxResponseBytes } = this.settings;
    const { rateLimit: rateLimitOption, allowTests = false, ...options } = config.options;
    if (typeof allowTests !== 'boolean')
      throw new FabricError('INVALID_FIELD', '"allowTests" must be true or false.', { pointer: '/options/allowTests' });
    const rateLimit = parseRateLimit(rateLimitOption);
    if (rateLimit && (row.type === 'File' || row.type === 'Cloud')) {
      throw new FabricError('INVALID_FIELD', `"rateLimit" does not apply to a source of type ${row.type}.`, {
        pointer: '/options/rateLimit',
      });
    }
    const limiter =
      rateLimit && new RateLimiter(row.name, rateLimit, row.type === 'Rest' || row.type === 'Soap', this.rateTokens);
    const throttle = new SourceThrottle(row.name, limiter, this.backoffs);
    const connector = await driver.open(
      { ...config, options },
      {
        concurrency,
        maxUndoRows,
        maxResponseBytes,
        throttle: isThrottled ? throttle : new SourceThrottle(row.name, undefined, this.backoffs),
      },
    );
    return { name: row.name, row, config, concurrency, connector, throttle };
  }

  private decryptConfig({ encryptedConfig }: DataSourceEntity): SourceConfig {
    return parseJson(this.cipher.decrypt(encryptedConfig)) as unknown as SourceConfig;
  }
}

function createUnavailableConnector(location: string, reason: string): Connector {
  const rejectCall = (): Promise<never> => Promise.reject(new FabricError('SOURCE_UNAVAILABLE', reason));
  const publicConfig = { connectionStringTemplate: MASK, options: {} };
  return {
    publicConfig,
    location,
    unavailableReason: reason,
    testConnection: rejectCall,
    discoverTables: rejectCall,
    describeTable: rejectCall,
    close: () => Promise.resolve(),
  };
}
