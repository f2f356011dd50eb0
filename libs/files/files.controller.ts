import { Body, Controller, Delete, Get, Param, Post } from '@nestjs/common';
import { ApiExtraModels, ApiOperation, getSchemaPath } from '@nestjs/swagger';
import { Caller, type Principal, Requires } from '#auth';
import { MessageDto } from '#http/server';
import { FileDto, FileFormDto, FileListDto, NewFileDto } from './files.dto.ts';
import { FileService } from './file.service.ts';
import { UploadService } from './upload.service.ts';

@Controller('api/files')
export class FilesController {
  constructor(
    private readonly fileService: FileService,
    private readonly uploadService: UploadService,
  ) {}

  /** Upload a file: as the part `file` of a form, as base64, or from a storage area. */
  @Post()
  @Requires('files')
  @ApiExtraModels(NewFileDto, FileFormDto)
  @ApiOperation({
    requestBody: {
      required: true,
      content: {
        'multipart/form-data': { schema: { $ref: getSchemaPath(FileFormDto) } },
        'application/json': { schema: { $ref: getSchemaPath(NewFileDto) } },
      },
    },
  })
  upload(@Body() body: unknown, @Caller() caller: Principal): Promise<FileDto> {
    return this.fileService.add(caller, (save) => this.uploadService.receive(body, caller, save));
  }

  /** List the uploads. */
  @Get()
  @Requires('files')
  async list(@Caller() caller: Principal): Promise<FileListDto> {
    return { files: await this.fileService.list(caller) };
  }

  /** Read an upload's metadata. */
  @Get(':fileId')
  @Requires('files')
  get(@Param('fileId') fileId: string, @Caller() caller: Principal): Promise<FileDto> {
    return this.fileService.get(fileId, caller);
  }

  /** Delete an upload that no source uses. */
  @Delete(':fileId')
  @Requires('files')
  async delete(@Param('fileId') fileId: string, @Caller() caller: Principal): Promise<MessageDto> {
    const { originalName } = await this.fileService.delete(fileId, caller);
    return { message: `The file "${originalName}" is deleted.` };
  }
}
