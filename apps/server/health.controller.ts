import { Controller, Get } from '@nestjs/common';
import { ApiOperation } from '@nestjs/swagger';
import {
  HealthCheck,
  type HealthCheckResult,
  HealthCheckService,
  type HealthIndicatorResult,
  HealthIndicatorService,
} from '@nestjs/terminus';
import pTimeout from 'p-timeout';
import { DataSource } from 'typeorm';
import { Public } from '#auth';
import { DatabaseAddress } from '#runtime';
import { WorkerLifecycleService, SourceQueueRegistry } from '#saga';

const DATABASE_TIMEOUT_MS = 2000;

@Controller('health')
export class HealthController {
  constructor(
    private readonly health: HealthCheckService,
    private readonly indicators: HealthIndicatorService,
    private readonly database: DataSource,
    private readonly address: DatabaseAddress,
    private readonly sourceQueues: SourceQueueRegistry,
    private readonly workerLifecycle: WorkerLifecycleService,
  ) {}

  /** Check that the process is running. */
  @Get('live')
  @ApiOperation({ operationId: 'HealthController_live' })
  @Public()
  @HealthCheck()
  checkLiveness(): Promise<HealthCheckResult> {
    return this.health.check([]);
  }

  /** Check that the node can reach its database and its queue, and is not shutting down. */
  @Get('ready')
  @ApiOperation({ operationId: 'HealthController_ready' })
  @Public()
  @HealthCheck()
  checkReadiness(): Promise<HealthCheckResult> {
    return this.health.check([
      async () => this.buildIndicatorResult('database', await this.isDatabaseWritable()),
      () => this.buildIndicatorResult('queue', this.sourceQueues.isReachable()),
      () => this.buildIndicatorResult('intake', !this.workerLifecycle.isDraining),
    ]);
  }

  /**
   * Whether the database accepts writes. Also checks `hasSuspectConnection`, because this query may get a new
   * connection while sagas are blocked on an unresponsive one.
   */
  private async isDatabaseWritable(): Promise<boolean> {
    const rows = await pTimeout(
      this.database.query<{ transaction_read_only: string }[]>('SHOW transaction_read_only'),
      { milliseconds: DATABASE_TIMEOUT_MS },
    ).catch(() => []);
    return rows[0]?.transaction_read_only === 'off' && !this.address.hasSuspectConnection;
  }

  /** Returns the status without a reason, because the health routes require no API key. */
  private buildIndicatorResult(name: string, isUp: boolean): HealthIndicatorResult {
    const indicator = this.indicators.check(name);
    return isUp ? indicator.up() : indicator.down();
  }
}
