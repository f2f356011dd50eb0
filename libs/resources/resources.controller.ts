import { Body, Controller, Get, HttpCode, Post } from '@nestjs/common';
import { Caller, type Principal, Requires } from '#auth';
import { ApplyService } from './apply.service.ts';
import { ExportService } from './export.service.ts';
import { ApplyRequestDto, ApplyResultDto, ResourceListDto } from './resources.dto.ts';

@Controller('api')
export class ResourcesController {
  constructor(
    private readonly applyService: ApplyService,
    private readonly exportService: ExportService,
  ) {}

  /** Create and update sources, capabilities, virtual tables and definitions: all of them, or none. */
  @Post('apply')
  @HttpCode(200)
  @Requires('admin')
  applyResources(@Body() body: ApplyRequestDto, @Caller() caller: Principal): Promise<ApplyResultDto> {
    return this.applyService.applyResources(body, caller);
  }

  /** List the sources, capabilities, shared virtual tables and shared definitions, in the form that apply takes. */
  @Get('export')
  @Requires('admin')
  async exportResources(): Promise<ResourceListDto> {
    return { resources: await this.exportService.exportResources() };
  }
}
