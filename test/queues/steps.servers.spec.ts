import { useQueueEnvironment } from './steps/environment.ts';
import { registerOutcomeTests } from './steps/job-outcomes.ts';
import { registerRecoveryTests } from './steps/job-recovery.ts';
import { registerPublishTests } from './steps/publish.ts';
import { registerSensitiveValueTests } from './steps/sensitive-values.ts';
import { registerValidationTests } from './steps/validation.ts';

const environment = useQueueEnvironment();

describe('validation', () => {
  registerValidationTests(environment);
});
describe('publish', () => {
  registerPublishTests(environment);
});
describe('job outcomes', () => {
  registerOutcomeTests(environment);
});
describe('job recovery', () => {
  registerRecoveryTests(environment);
});
describe('sensitive values', () => {
  registerSensitiveValueTests(environment);
});
