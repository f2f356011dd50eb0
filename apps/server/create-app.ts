import type { LoggerService } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import type { FastifyReply, RouteOptions } from 'fastify';
import { createAuthenticationHook, ApiKeyService } from '#auth';
import { registerMultipartParser } from '#files';
import { DtoValidationPipe } from '#http/server';
import type { Logger } from '#runtime';
import { CallbackService, SourceQueueRegistry } from '#saga';
import { mountApiReference } from './api-reference.ts';
import { AppModule, type AppDependencies } from './app.module.ts';
import { mountBullBoard } from './bull-board.ts';
import { mountCallbacks } from './callbacks.ts';
import { mountConsole } from './console.ts';
import { registerJsonCodec } from './json-bodies.ts';
import { ProblemFilter } from './problem.filter.ts';

/** Fits a saga id of 200 characters of four percent-encoded bytes each. */
const MAX_PATH_PARAMETER_LENGTH = 2400;

export async function createApp(dependencies: AppDependencies): Promise<NestFastifyApplication> {
  const { settings, log, metrics, tracing } = dependencies;
  const problemFilter = new ProblemFilter(log, settings, metrics);
  const adapter = new FastifyAdapter({
    bodyLimit: settings.maxBodyBytes,
    routerOptions: { maxParamLength: MAX_PATH_PARAMETER_LENGTH, ignoreTrailingSlash: true },
    frameworkErrors: (error: Error, _request: unknown, reply: FastifyReply) => problemFilter.sendProblem(error, reply),
  });
  const app = await NestFactory.create<NestFastifyApplication>(AppModule.forRoot(dependencies), adapter, {
    logger: createNestLogger(log),
    bodyParser: false,
    abortOnError: false,
  });
  const fastify = app.getHttpAdapter().getInstance();
  const routes: RouteOptions[] = [];
  fastify.addHook('onRoute', (route) => void routes.push(route));
  app.useGlobalFilters(problemFilter);
  app.useGlobalPipes(new DtoValidationPipe());
  registerJsonCodec(fastify, settings);
  registerMultipartParser(fastify);
  fastify.decorateRequest('principal', undefined);
  fastify.decorateRequest('requestedTeam', undefined);
  fastify.addHook('onRequest', createAuthenticationHook(app.get(ApiKeyService)));
  tracing.traceRequests(fastify);
  mountApiReference(app);
  await mountBullBoard(fastify, app.get(SourceQueueRegistry), problemFilter, settings.redisUrl !== undefined);
  await mountCallbacks(fastify, app.get(CallbackService), problemFilter);
  await mountConsole(fastify);
  await app.init();
  await fastify.ready();
  log.debug({ routes: routes.flatMap(describeRoute) }, 'Registered routes');
  return app;
}

function describeRoute({ method: methods, url, config }: RouteOptions): object[] {
  return [methods].flat().map((method) => ({ method, url, scope: config?.scope }));
}

function createNestLogger(log: Logger): LoggerService {
  return {
    log: (message: unknown) => log.debug(message),
    warn: (message: unknown) => log.warn(message),
    error: (message: unknown) => log.error(message),
  };
}
