import { Module } from '@nestjs/common';
import { AssistantController } from './assistant.controller.ts';
import { AssistantService } from './assistant.service.ts';
import { ModelClient } from './model-client.ts';

@Module({ controllers: [AssistantController], providers: [AssistantService, ModelClient] })
export class AssistantModule {}
