import { Body, Controller, Delete, Get, Headers, Param, Post, Put, Res } from '@nestjs/common';
import { ApiHeader } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { Caller, type Principal, Requires } from '#auth';
import { IF_MATCH_HEADER, MessageDto, sendWithEntityTag } from '#http/server';
import { NewStorageDto, StorageChangeDto, StorageDto, StorageListDto } from './storages.dto.ts';
import { StorageService } from './storage.service.ts';

@Controller('api/storages')
export class StoragesController {
  constructor(private readonly storageService: StorageService) {}

  /** Register a directory or a bucket whose areas API keys can upload from. */
  @Post()
  @Requires('admin')
  create(@Body() body: NewStorageDto, @Caller() caller: Principal): Promise<StorageDto> {
    return this.storageService.create(body, caller);
  }

  /** List the storages. */
  @Get()
  @Requires('admin')
  async list(): Promise<StorageListDto> {
    return { storages: await this.storageService.list() };
  }

  /** Read a storage. */
  @Get(':id')
  @Requires('admin')
  async get(@Param('id') id: string, @Res({ passthrough: true }) reply: FastifyReply): Promise<StorageDto> {
    return sendWithEntityTag(reply, await this.storageService.get(id));
  }

  /** Change a storage. */
  @Put(':id')
  @Requires('admin')
  @ApiHeader(IF_MATCH_HEADER)
  async update(
    @Param('id') id: string,
    @Body() body: StorageChangeDto,
    @Caller() caller: Principal,
    @Res({ passthrough: true }) reply: FastifyReply,
    @Headers('if-match') ifMatch?: string,
  ): Promise<StorageDto> {
    return sendWithEntityTag(reply, await this.storageService.update(id, body, caller, ifMatch));
  }

  /** Delete a storage. Its directory and the uploads copied from it are not deleted. */
  @Delete(':id')
  @Requires('admin')
  async delete(@Param('id') id: string, @Caller() caller: Principal): Promise<MessageDto> {
    await this.storageService.delete(id, caller);
    return { message: `The storage "${id}" is deleted.` };
  }
}
