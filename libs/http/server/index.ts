export * from './api-negotiated-response.ts';
export { collectDtoIssues, hasField, type DtoClass, validateDto } from './dto-validation.ts';
export * from './field-decorators.ts';
export * from './instants.ts';
export * from './json-body.ts';
export * from './names.ts';
export { createDisconnectSignal } from './disconnect-signal.ts';
export { DtoValidationPipe } from './dto-validation.pipe.ts';
export { MessageDto } from './message.dto.ts';
