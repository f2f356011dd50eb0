import { Controller, Get, Query } from '@nestjs/common';
import { Caller, type Principal, Requires } from '#auth';
import { LockService } from '../services/lock.service.ts';
import { LockPageDto, LockQueryDto } from './dto/locks.dto.ts';

@Controller('api/locks')
export class LocksController {
  constructor(private readonly locks: LockService) {}

  /** List the locks that sagas hold or wait for, by name. */
  @Get()
  @Requires('saga')
  listLocks(@Query() query: LockQueryDto, @Caller() caller: Principal): Promise<LockPageDto> {
    return this.locks.listLocks(query, caller);
  }
}
