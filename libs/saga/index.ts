export { WorkerLifecycleService } from './worker-lifecycle.service.ts';
export { SourceQueueRegistry } from './queue/source-queue-registry.ts';
export { SagaModule } from './saga.module.ts';
export { CALLBACK_PATH } from './services/callback-tokens.ts';
export { CallbackService, type CallbackTarget } from './services/callback.service.ts';
export { findUnfinishedSagaUsing } from './store/unfinished-saga.repository.ts';
export { QueryEngine } from './worker/executors/query-engine.ts';
