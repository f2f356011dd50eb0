import { Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { ApiKeyEntity } from './api-key.entity.ts';
import { AuditController } from './audit/audit.controller.ts';
import { AuditService } from './audit/audit.service.ts';
import { CallerController } from './caller.controller.ts';
import { KeysController } from './keys.controller.ts';
import { ApiKeyService } from './api-key.service.ts';

@Module({
  imports: [TypeOrmModule.forFeature([ApiKeyEntity])],
  controllers: [KeysController, CallerController, AuditController],
  providers: [ApiKeyService, AuditService],
})
export class AuthModule {}
