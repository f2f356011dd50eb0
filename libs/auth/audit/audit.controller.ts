import { Controller, Get, Query } from '@nestjs/common';
import { Requires } from '../scopes.ts';
import { AuditPageDto, AuditQueryDto } from './audit.dto.ts';
import { AuditService } from './audit.service.ts';

@Controller('api/audit')
export class AuditController {
  constructor(private readonly auditService: AuditService) {}

  /** List the audit entries, newest first. */
  @Get()
  @Requires('admin')
  listEntries(@Query() query: AuditQueryDto): Promise<AuditPageDto> {
    return this.auditService.listEntries(query);
  }
}
