import { Controller, Get, Res } from '@nestjs/common';
import { ApiProduces } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { RequiresAllTeams } from '#auth';
import { Metrics } from '#runtime/telemetry';

@Controller()
export class MetricsController {
  constructor(private readonly metrics: Metrics) {}

  /** This node's metrics, for Prometheus. */
  @Get('metrics')
  @RequiresAllTeams('operate')
  @ApiProduces('text/plain')
  scrape(@Res({ passthrough: true }) reply: FastifyReply): Promise<string> {
    reply.type(this.metrics.registry.contentType);
    return this.metrics.registry.metrics();
  }
}
