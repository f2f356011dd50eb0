import { Controller, Get, Param, Query } from '@nestjs/common';
import { Caller, type Principal, Requires } from '#auth';
import { QueryDetailDto, QueryLogPageDto, QueryLogQueryDto } from './query-log.dto.ts';
import { QueryLogService } from './query-log.service.ts';

@Controller('api/query-log')
export class QueryLogController {
  constructor(private readonly queryLog: QueryLogService) {}

  /** List past queries, newest first. */
  @Get()
  @Requires('query')
  list(@Query() query: QueryLogQueryDto, @Caller() caller: Principal): Promise<QueryLogPageDto> {
    return this.queryLog.list(query, caller);
  }

  /** Read a past query, with its timeline. */
  @Get(':requestId')
  @Requires('query')
  get(@Param('requestId') requestId: string, @Caller() caller: Principal): Promise<QueryDetailDto> {
    return this.queryLog.get(requestId, caller);
  }
}
